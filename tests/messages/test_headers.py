import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from support import DATA, run_python
from vgc_multiplayer.messages.catalogue import Catalogue
from vgc_multiplayer.messages.headers import read_header
from vgc_multiplayer.messages.headers.portability import warnings

SAMPLE = DATA / "messages.hpp"
LAYOUTS = json.loads((DATA / "messages.layouts.json").read_text())
del LAYOUTS["about"]


def types(*arguments):
    return CliRunner().invoke(vgc, ["types", *map(str, arguments)])


@pytest.fixture
def header(tmp_path):
    def header(text, name="game.hpp", encoding="utf-8"):
        path = tmp_path / "my game" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return header


@pytest.mark.parametrize(
    ("encoding", "included"),
    [
        ("utf-8", False),
        ("utf-8-sig", True),
        ("latin-1", False),
        ("utf-16", False),
        ("utf-16", True),
    ],
)
def test_the_sample_matches_real_compilers_however_it_was_saved(header, encoding, included):
    path = header(("// café\n" + SAMPLE.read_text()).replace("\n", "\r\n"), encoding=encoding)
    result = types(header('#include "game.hpp"', "all.h") if included else path, "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, LAYOUTS)


def test_check_fails_on_a_warning_and_only_then(header):
    result = types(SAMPLE, "--check")
    assert (result.exit_code, result.stderr.count("warning")) == (1, 2)
    assert "console: 8 bytes      desktop: 16 bytes" in result.stdout
    assert types(header("struct A { int32_t a; char name[4]; };"), "--check").exit_code == 0


WARNINGS = {
    "long n;": "on the console and 64-bit Windows, but 8 bytes on 64-bit Linux; use int32_t",
    "size_t n[2];": "use uint32_t",
    "enum E { X = -1 } n;": "enum E : int8_t",
    "char n;": "use int8_t or uint8_t",
    "wchar_t n;": "2 bytes on 64-bit Windows",
    "uint_fast8_t n;": "4 bytes on the console",
    "char n[sizeof(void *)];": "constant length",
    "uint8_t a : 2; uint32_t n : 2;": "bit-fields",
    "struct In { long deep; } n;": "::In, whose layout differs",
    "union { long n; uint64_t raw; };": "use int32_t",
    "Real n;": "f32 on the console, but i32 on",
    "uint8_t n;": "padding at the end of the base",
}


def test_a_warning_names_the_field_and_the_fix(header):
    lines = ["#ifdef PICO_BUILD", "using Real = float;", "#else", "using Real = int;", "#endif"]
    lines += ["struct Base { uint32_t frame = 0; uint8_t who = 0; };"]
    for number, field in enumerate(WARNINGS):
        lines.append(f"struct A{number} {': Base' * (field == 'uint8_t n;')} {{ {field} }};")
    found = warnings(read_header(header("\n".join(lines))))
    for number, words in enumerate(WARNINGS.values()):
        (warning,) = (each for each in found if f"game.hpp:{7 + number}: A{number}::n " in each)
        assert words in warning


CANNOT_TRAVEL = {
    "struct Bad { int *p; };": "pointer",
    "struct Bad { int &p; };": "reference",
    "struct Bad { union { int a; char *p; }; };": "pointer",
    "#include <string>\nstruct Bad { std::string s; };": "s: std::string",
    "struct Bad { std::array<std::vector<int>, 2> v; };": "std::vector",
    "struct Bad { int a; virtual void f(); };": "virtual",
    "struct B { virtual ~B(); }; struct Bad : B { int a; };": "virtual",
    "struct Bad { long double d; };": "long double",
    "struct Bad { char big[70000]; };": "65,535",
    "struct Bad { Vec2 at; Surface *on; };": "pointer",
    "struct Bad : Unknown { std::vector<int> v; };": "std::vector",
    "struct Bad {};": "no fields",
}
NEVER_GUESSED = {
    "struct Bad { Vec2 at; int a; };": "Vec2",
    "struct Bad { blit::Mat3 at; int a; };": "blit",
    "struct Bad { int a; union { Vec2 at; char b; }; };": "write blit::Vec2",
    "struct PACKED Hidden { int a; };": "engine.hpp",
    "struct Bad { char a; int b; } __packed;": "__packed",
    "using Alias = Pair<int>;": "Pair",
    "struct Bad { blit::Box<int, 2> at; int a; };": "blit",
    "struct Bad { int a; uint8 b; };": "uint8",
    "typedef Fixed num; struct Bad { num n; };": "Fixed",
    "using num = Fixed; using two = num; struct Bad { two n[2]; };": "engine.hpp",
    "enum class E : Byte { X }; struct Bad { E e; };": "Byte",
    "enum { A = BASE, B }; struct Bad { char c[B + 1]; };": "BASE",
    "constexpr int N = LIMIT; struct Bad { int a; char c[N]; };": "engine.hpp",
    "#define N (LIMIT + 1)\nstruct Bad { int a; std::array<char, N> c; };": "LIMIT",
    "struct Bad { int a : WIDTH; };": "WIDTH",
    "struct alignas(LINE) Bad { int a; };": "LINE",
    "struct Bad : Base { int a; };": "class name",
    "struct In { Vec2 at; }; struct Bad { In in; int a; };": "Vec2",
    "struct In { Vec2 at; }; struct Bad { char raw[sizeof(In)]; };": "Vec2",
    "template <class T> struct W { T t; Vec2 v; }; struct Bad { W<int> w; };": "Vec2",
    "struct Bad { char a; int b; } PACKED;": "PACKED",
    "struct Bad { int a; void f() {} FIELDS(x, y); Vec2 v; };": "engine.hpp",
    "struct Bad { int a;\n#ifdef BIG\nint b;\n#endif\n};": "BIG",
    "#if SEATS > 2\n#define N 4\n#else\n#define N 2\n#endif\nstruct Bad { int a[N]; };": "SEATS",
    "#ifdef WIDE\ntypedef int T;\n#else\ntypedef char T;\n#endif\nstruct Bad { T a; };": "WIDE",
}


@pytest.mark.parametrize("cases", [CANNOT_TRAVEL, NEVER_GUESSED], ids=["travel", "guess"])
def test_what_cannot_travel_or_would_be_a_guess_is_left_out_with_the_reason(header, cases):
    lines = ['#include "engine.hpp"']
    for number, source in enumerate(cases):
        own = re.sub(r"\bN\b", f"N{number}", source)
        lines += [f"namespace n{number} {{", "struct Before { int a; };", own]
        lines += ["struct After { short a; };", "}"]
    read = read_header(header("\n".join(lines)))
    for number, (source, words) in enumerate(cases.items()):
        name = next((n for n in ("Hidden", "Alias") if n in source), f"n{number}::Bad")
        assert words in read.left_out[name], source
        assert (name in read.unreadable) == (cases is NEVER_GUESSED), source
    good = {f"n{number}::{name}" for number in range(len(cases)) for name in ("Before", "After")}
    assert set(read.structs["console"]) == set(read.structs["desktop"]) == good


def test_check_fails_on_what_could_not_be_read_but_not_on_what_cannot_travel(header):
    source = "struct A { int *p; }; template <class T> struct Unused { T t; };"
    result = types(header(source), "--check")
    assert result.exit_code == 0 and "using Name = Unused<...>" in result.stderr
    result = types(header(source + "struct B { Unknown u; };"), "--check")
    assert result.exit_code == 1 and "not check: B." in result.stderr


def test_a_specialisation_has_its_own_bases_even_from_a_macro(header):
    source = """
        struct Base { short b; };
        template <int N> struct P : Base { char own; const char kind = N; };
        #define SPECIAL template <> struct P<1> {};
        SPECIAL
        struct One : P<1> { char z; };
        struct Two : P<2> { char z; };
    """
    read = read_header(header(source))
    found = {
        name: [m.name for m in read.structs["console"][name].members] for name in ("One", "Two")
    }
    assert found == {"One": ["z"], "Two": ["b", "own", "kind", "z"]}
    assert read.labels["console"]["Two"].hints == {("kind",): 2}


def test_headers_may_include_each_other(header):
    header('#pragma once\n#include "game.hpp"\nstruct B { short x; };', "b.hpp")
    path = header('#pragma once\n#include "b.hpp"\nstruct A { short x; }; // vgc: x=1')
    read = read_header(path)
    assert (set(read.structs["console"]), read.left_out) == ({"A", "B"}, {})
    assert read.labels["console"]["A"].tags == {("x",): 1}


def test_the_sdks_own_types_replace_ours_and_its_pico_h_is_not_missed(header):
    sdk = """
        #ifdef PICO_BUILD
        #include <pico.h>
        #endif
        namespace blit { struct Vec2 { double x, y; }; }
    """
    library = header(sdk, "sdk/32blit.hpp").parent
    source = '#include "32blit.hpp"\nstruct A { blit::Vec2 v;\n#ifdef CHEAT\nint b;\n#endif\n};'
    result = types(header(source), "--json", "--check", "-I", library)
    assert (result.exit_code, json.loads(result.stdout)["console"]["A"]["size"]) == (0, 16)


def chain(count, link):
    return "struct S0 { short a; };" + "".join(link % (i, i - 1) for i in range(1, count))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (chain(200, "struct S%d { S%d a; };"), "more than 64 deep"),
        (chain(200, "struct S%d : S%d {};"), "more than 64 deep"),
        (chain(60, "union S%d { S%d a, b; };"), "over 20,000 fields"),
        ("".join(f"struct S{i} {{" for i in range(90)) + "X a;" + "} m;" * 89 + "};", "'X'"),
        ("struct A { char a" + "[1]" * 500 + "; };", "more than 64 deep"),
        ("struct A { char a[" + "- " * 200_000 + "1]; };", "nested too deeply"),
        ("namespace a { struct A { int a; };", "at its end"),
    ],
    ids=["fields", "bases", "unions", "definitions", "dimensions", "crash", "unclosed"],
)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_in_words(header, source, words):
    result = types(header(source), "--python", "--check")
    assert (type(result.exception), result.exit_code) == (SystemExit, 1)
    assert words in result.stderr
    compile(result.stdout, "module", "exec")


def test_a_missing_include_that_no_message_needs_is_no_error(header):
    source = """
        #ifndef GUARD
        #define GUARD
        #include <cstring>
        #include "32blit.hpp"
        using namespace blit;
        extern blit::Surface *screen;
        #ifdef _WIN32
        #error This game does not build on Windows.
        #endif
        #ifdef PICO_BUILD
        #include "pico.h"
        #endif
        struct A {
            int16_t x;
            A() = default;
            A(blit::Point p) : x(p.x) {}
            blit::Vec2 position() const { return blit::Vec2(x, 0); }
            void draw(Surface &on) { on.pen = Pen(1, 2, 3); on.pixel({x, y}); }
            static const Pen colour;
            int16_t y = blit::random() % 2;
        };
        static_assert(sizeof(A) == 4);
        inline void send(const A &a) { blit::send_message((const uint8_t *)&a, sizeof a); }
        #endif
    """
    result = types(header(source), "--json", "--check")
    assert (result.exit_code, result.stderr) == (0, "")
    assert json.loads(result.stdout)["console"] == {"A": {"size": 4, "offsets": {"x": 0, "y": 2}}}


def test_flags_supply_what_was_missing(header):
    library = header("struct Vec2 { float x, y; }; struct Unused { int a; };", "lib/vec.h").parent
    path = header(
        '#include <vec.h>\n#include "no.h"\nstruct A { Vec2 v[N];\n#ifdef X\nint b;\n#endif\n};'
    )
    result = types(path, "--json", "-I", library, "-D", "N=3", "-U", "X")
    assert result.stderr == ""
    sizes = {name: found["size"] for name, found in json.loads(result.stdout)["console"].items()}
    assert sizes == {"Vec2": 8, "A": 24}


@pytest.mark.parametrize(
    "source", ["\nstruct A { int a }\n;", "\nstruct A { int a; }", "\n#if 1\n"]
)
def test_a_syntax_error_is_reported_with_file_and_line(header, source):
    result = types(header(source))
    assert result.exit_code == 1
    assert "game.hpp:2: " in result.stderr


def test_a_missing_file_and_a_missing_libclang_are_explained(monkeypatch):
    assert "cannot read" in types("absent.hpp").stderr
    monkeypatch.setitem(sys.modules, "clang", None)
    result = types(SAMPLE)
    assert result.exit_code == 1 and "pip install" in result.stderr


AWKWARD = """
namespace a { struct Same { uint8_t a; }; }
namespace b { struct Same { uint16_t a; }; }
enum class Mode : uint8_t { None, True, name, _x_ = 200 };
typedef struct { uint8_t lives = 3; uint8_t pad[2]; } Life;
struct Message { int32_t from, lambda = -2; Mode Mode = Mode::True; };
struct Size {
    uint8_t field[3] = {1, 2}; char str[6] = "h\\xc3\\xa9"; float u8 = 0.5f;
    bool encode = true; int8_t __list; Life life{7};
};
struct Ping { const uint8_t what = 9; uint32_t at; char text[]; };
"""


def test_awkward_names_and_default_initialisers_carry_over(header):
    known = Catalogue(header(AWKWARD))

    def default(text):
        return known.decode(known.encode(text, "console"), "console").text

    assert default("Message(from=1)") == "Message(from_=1, lambda_=-2, Mode_=Mode.True_)"
    assert default("Size()").startswith("Size(field=[1, 2, 0], str='hé', u8=0.5, encode_=True")
    assert default("Life()") == "Life(lives=3, pad=[0, 0])"
    assert default("b_Same(a=300)") == "b_Same(a=300)"
    assert known.encode("Ping(text='from=')", "console") == b"\x09" + bytes(7) + b"from="


@pytest.mark.slow
def test_the_python_module_needs_no_libclang_and_satisfies_mypy(header, tmp_path):
    for name, path in (
        ("sample", SAMPLE),
        ("awkward", header(AWKWARD)),
        ("untidy", DATA / "untidy.cpp"),
    ):
        (tmp_path / f"{name}.py").write_text(types(path, "--python").stdout)
    source = """if True:
        import sys
        sys.modules["clang"] = None
        from sample import *
        print(Input(seq=1).encode().hex(), len(Risky().encode()), len(RiskyOnDesktop().encode()))
    """
    assert run_python(source, cwd=tmp_path).split() == ["0201000000000000", "8", "16"]
    (tmp_path / "use.py").write_text(
        "import awkward, sample, untidy\nsample.PlayerState(x='ten')\n"
    )
    flags = "--strict", "--config-file=", "--no-native-parser"  # Wine 8 cannot load that one.
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, tmp_path / "use.py"],
        capture_output=True,
        text=True,
        cwd=DATA.parent.parent,
    )
    assert checked.stdout.count("error:") == 1, checked.stdout
    assert 'Argument "x" to "PlayerState" has incompatible type "str"' in checked.stdout
