"""A game's names as C++ identifiers."""

import re
import unicodedata
from collections.abc import Iterable

from .macros import is_known_macro

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq
"""
_RESERVED = {*_KEYWORDS.split(), "std", "vgc", "games"}
_INTEGER_TYPES = re.compile(r"(u?int\d+|size)_t")


class Scope:
    """Hands out identifiers, no two alike.

    Args:
        taken: Names that the generated code itself uses here.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def claim(self, name: str) -> str:
        """The name itself if C++ allows it, or else one like it, usually with a trailing ``_``."""
        chosen = plain = _to_identifier(name)
        attempt = 1
        while chosen in self.taken or _is_reserved(chosen):
            chosen = f"{plain.rstrip('_')}_{attempt if attempt > 1 else ''}"
            attempt += 1
        self.taken.add(chosen)
        return chosen

    def claim_all(self, names: Iterable[str]) -> dict[str, str]:
        """Claim an identifier for each name. Valid names go first, so that they stay unchanged."""
        names = list(names)
        in_turn = sorted(names, key=lambda name: Scope(self.taken).claim(name) != name)
        chosen = {name: self.claim(name) for name in in_turn}
        return {name: chosen[name] for name in names}


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or bool(_INTEGER_TYPES.fullmatch(name)) or is_known_macro(name)


def _to_identifier(name: str) -> str:
    """In ASCII, and without the underscores that C++ keeps for itself."""
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelt = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in letters)
    joined = re.sub(r"[\W_]+", "_", spelt)
    joined = re.sub(r"^_(?=[A-Z]|$)", "", joined if name.isidentifier() else joined.strip("_"))
    return joined if joined and not joined[0].isdigit() else f"n{joined}"
