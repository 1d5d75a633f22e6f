"""What we know of an include that cannot be found, from its name."""

import re

STANDARD = re.compile(r"\w+|(std\w+|string|math|limits|assert|inttypes|float|ctype|time|pico)\.h")
"""The prelude stands in for these, so they are never missed."""

SDK = re.compile(
    r"""(32blit/)?(
        32blit | contrib | audio/(audio|mp3-stream|wav-stream)
        | engine/(api|api_private|api_version|engine|fast_code|file|input|menu|multiplayer|particle
            |profiler|running_average|save|timer|tweening|version)
        | graphics/(blend|color|font|jpeg|mode7|surface|tilemap)
        | math/(constants|geometry|interpolation)
        | types/(map|mat3|mat4|point|rect|size|vec2|vec3)
    )\.h(pp)?""",
    re.VERBOSE,
)
SDK_MACRO = re.compile(rb"BLIT_\w+|CHANNEL_COUNT")
"""All that the SDK's headers define which an ``#if`` could test."""

# The SDK's build writes assets.hpp, which declares arrays and nothing else.
_LIBRARY = re.compile(r"(assets\.hpp|(pico|hardware|sys|SDL2)/\w+\.h|(SDL|unistd|errno)\.h)")


def is_opaque(name: str) -> bool:
    """Whether it may be the game's own, and so may define any macro or change the packing."""
    return not (STANDARD.fullmatch(name) or SDK.fullmatch(name) or _LIBRARY.fullmatch(name))
