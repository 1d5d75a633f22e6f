"""An include that cannot be found costs the structs that it may change, and no others."""

import re

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from vgc_multiplayer.messages.headers import read_header
from vgc_multiplayer.messages.headers.model import HeaderError

BAD = "struct Bad { uint8_t kind; uint32_t id; };"
DEFAULT = "#ifndef N\n#define N 8\n#endif\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *flags, **others):
        for name, source in {"game": text, **others}.items():
            (tmp_path / f"{name}.hpp").write_text(source)
        return read_header(tmp_path / "game.hpp", flags)

    return read


def sizes(header):
    assert header.structs["console"].keys() == header.structs["desktop"].keys()
    return {name: struct.size for name, struct in header.structs["console"].items()}


# Each follows `#include "config.hpp"`, with N and M made its own.
DOUBTFUL = [
    DEFAULT + "struct Bad { char name[N]; };",
    "#if !defined(N)\n#define N 8\n#endif\nstruct Bad { char name[N]; };",
    "#ifndef N\n#define N 1\n#endif\nstruct Bad { char name[N]; };",
    "#ifdef N\n#else\n#define N 8\n#endif\nstruct Bad { char name[N]; };",
    "#ifndef N\nconstexpr int N = 8;\n#endif\nstruct Bad { char name[N]; };",
    DEFAULT + "constexpr int size = N + 1; struct Bad { std::array<char, size> name; };",
    "#define M (N + 1)\n" + DEFAULT + "struct Bad { char name[M]; };",
    DEFAULT + "#if N > 8\nusing Id = int;\n#else\nusing Id = char;\n#endif\nstruct Bad { Id id; };",
    "#define M (N > 8)\nstruct Bad { char a;\n#if M\nint b;\n#endif\n};",
    "#ifndef N\n#define N uint8_t\n#endif\nstruct Bad { N id; };",
    "#ifndef N\n#define N\n#endif\nstruct Bad { char a; int b; } N;",
    "#ifndef N\n#define N\n#endif\nstruct N Bad { char a; int b; };",
    DEFAULT + "struct Bad { uint8_t op; };  // vgc: op=N",
    'struct Bad { char a;\n#include "fields.inc"\n};',
    'enum Kind {\n#include "kinds.inc"\nLast }; struct Bad { Kind kind; };',
    f'#include "pack_push.h"\n{BAD}\n#include "pack_pop.h"',
    f"#include <pshpack1.h>\n{BAD}\n#include <poppack.h>",
    f"#pragma pack(push, N)\n{BAD}\n#pragma pack(pop)",
    f"PACK_BEGIN\nvoid f();\n{BAD}\nPACK_END\nvoid g();",
]


def test_what_a_missing_include_may_change_is_left_out(read):
    lines = ['#include "config.hpp"']
    for n, source in enumerate(DOUBTFUL):
        own = re.sub(r"\b[MN]\b", rf"\g<0>{n}_SETTING", source)
        lines += [
            f"namespace n{n} {{ struct Before {{ int a; }};",
            own,
            "struct After { int a; }; }",
        ]
    header = read("\n".join(lines))
    for n, source in enumerate(DOUBTFUL):
        assert f"n{n}::Bad" in header.unreadable, source
        assert "add -I" in header.left_out[f"n{n}::Bad"], source
    good = {f"n{n}::{name}" for n in range(len(DOUBTFUL)) for name in ("Before", "After")}
    assert sizes(header).keys() == good


@pytest.mark.parametrize(
    "middle",
    [
        f'#include "config.hpp"\n{BAD}\n#pragma pack(pop)',
        '#include "config.hpp"\n#include "inner.hpp"\n#pragma pack()',
        f'#include "config.hpp"\n{BAD} _Pragma("pack(pop)")',
        '#if __has_include("config.hpp")\n#include "config.hpp"\n#endif\n'
        + f"{DEFAULT}struct Bad {{ char name[N]; }};",
    ],
    ids=["pop", "reset", "operator", "optional"],
)
@pytest.mark.slow
def test_only_what_stands_between_the_include_and_the_sign_of_it_is_lost(read, middle):
    header = read(f"struct Before {{ int a; }};\n{middle}\nstruct After {{ int a; }};", inner=BAD)
    assert (sizes(header).keys(), header.unreadable) == ({"Before", "After"}, {"Bad"})
    assert "config.hpp" in header.left_out["Bad"]


def test_check_fails_where_a_missing_include_may_end_a_packing(tmp_path):
    source = f'#pragma pack(push, 1)\nstruct A {{ char a[1]; int b; }};\n#include "end.h"\n{BAD}'
    (path := tmp_path / "game.hpp").write_text(source)
    result = CliRunner().invoke(vgc, ["types", str(path), "--check"])
    assert result.exit_code == 1 and "not check: Bad." in result.stderr


def test_what_is_settled_before_the_include_or_by_a_flag_is_no_doubt(read):
    source = f"""
        #ifndef GAME_HPP
        #define GAME_HPP
        {DEFAULT}
        #define OWN 3
        #include "config.hpp"
        #include "guarded.hpp"
        #include "settings.hpp"
        #ifndef OWN
        #define OWN 4
        #endif
        #ifndef GIVEN
        #define GIVEN 9
        #endif
        #ifndef DENIED
        #define DENIED 2
        #endif
        #ifndef UNUSED
        #define UNUSED 1
        #endif
        #pragma pack(push, 1)
        struct A {{ char a[N + OWN + GIVEN + DENIED + SETTING]; int b; }};
        #pragma pack(pop)
        #pragma pack(2)
        struct B {{ char a; int b; }};
        #pragma pack()
        #endif
    """
    guarded = "#if !defined(GUARDED)\n#define GUARDED 1\nstruct C { short a; };\n#endif"
    settings = "#ifndef SETTINGS_H\n#define SETTINGS_H\n#define SETTING 10\n#endif"
    header = read(source, "-DGIVEN=1", "-UDENIED", guarded=guarded, settings=settings)
    assert (sizes(header), header.left_out) == ({"A": 28, "B": 6, "C": 2}, {})


def test_the_sdk_defines_none_of_a_games_macros(read):
    header = read(f"""
        #include "32blit.hpp"
        #include "engine/multiplayer.hpp"
        #include "assets.hpp"
        {DEFAULT}
        struct A {{ char name[N];
        #ifdef CHEATS
          int gold;
        #endif
        }} CURRENT;
        void blit_fast_code(draw)(int n) {{}}
        struct Bad {{ char a;
        #if BLIT_API_VERSION_MINOR > 1
          int b;
        #endif
        }};
    """)
    assert (sizes(header), header.unreadable) == ({"A": 8}, {"Bad"})


SIDES = {"Before": 4, "After": 1}
DECLARATIONS = [
    "static int FAST twice(int n) { return 2 * n; }",
    "void FAST on_timer() {}",
    "void FAST on_timer();",
    "void on_timer() FAST;",
    "void on_timer() FAST {}",
    "EXPORTED void FAST on_timer() {}",
    "EXPORTED int twice(int n);",
    "void RUN_FROM_RAM(on_timer)(int n) { }",
    "void __time_critical_func(on_timer)(int n) { }",
    "void in_ram on_timer() {}",
    'void SECTION(".fast") on_timer() {}',
    'extern "C" void CALLBACK on_timer(int UNUSED n) {}',
    'extern "C" { void FAST on_timer() {} }',
    "template <class T> T FAST twice(T n) { return n; }",
    "struct Before FAST make() { return {}; }",
    "bool FAST operator==(Before a, Before b) { return true; }",
    "ISR(TIMER0) { ticks++; }",
    "struct { int a; } rows[2] IN_FLASH;",
    "int IN_FLASH steps[3] = {1, 2, 3};",
    "const uint8_t steps[] IN_FLASH = {1, 2, 3};",
    "const uint8_t IN_FLASH STEPS[] = {1, 2, 3};",
    "const uint8_t STEPS IN_FLASH = 3;",
    'const char __in_flash("text") name[] = "a;b{"; // }',
    "const Before rows[] ALIGNED(4) = {{1}, {2}};",
    "const int rows[] = { ROW(1) ROW(2) };",
    "const int\n#ifdef PICO_BUILD\nIN_FLASH\n#endif\nrows[] = {1};",
]


def test_an_unknown_macro_on_a_function_or_a_table_costs_no_struct(read):
    lines = ["#include <board.h>"]
    for n, line in enumerate(DECLARATIONS):
        lines += [
            f"namespace n{n} {{ struct Before {{ int a; }};",
            line,
            "struct After { char a; }; }",
        ]
    lines.append("""
        const uint8_t IN_FLASH table[] = {1, 2, 3};
        struct Sized { char a[sizeof table]; };
        struct Methods {
          short a;
          int FAST twice() const { return 2 * a; }
          void FAST reset();
          bool FAST operator==(Methods other) const { return a == other.a; }
          INLINE Methods() : a(0) {}
          ALWAYS_INLINE
          int thrice() const { return 3 * a; }
        public:
          static const int IN_FLASH rows[2];
          void RUN_FROM_RAM(step)(int n) {}
          short b;
        };
        void FAST update() { struct Local { char a[5]; }; }
        void in_ram render(int time_in_ms) { struct Other { char a[6]; }; }
    """)
    header = read("\n".join(lines))
    expected = {f"n{n}::{x}": size for n in range(len(DECLARATIONS)) for x, size in SIDES.items()}
    expected |= {"Sized": 3, "Methods": 4, "Local": 5, "Other": 6}
    assert (sizes(header), header.left_out) == (expected, {})


def test_an_unknown_macro_that_may_lay_something_out_is_never_ignored(read):
    header = read("""
        #include <board.h>
        struct Pointed { char a; VIRTUAL void f(); };
        struct Headed {
          HEADER_FIELDS
          void f();
          char a;
        };
    """)
    assert (sizes(header), header.unreadable) == ({}, {"Pointed", "Headed"})


@pytest.mark.slow
def test_a_field_that_does_not_parse_is_an_error_that_names_the_missing_include(read):
    with pytest.raises(HeaderError, match=r"game.hpp:2: .*not found: board.h"):
        read("#include <board.h>\nstruct Bad { char a; int b ALIGNED(8); };")
