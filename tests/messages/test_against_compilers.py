"""Random structs, laid out and filled in by real compilers, against ours."""

import io
import platform
import random
import re
import shutil
import struct
import subprocess
import sys

import pytest

from support import ROOT
from vgc_multiplayer.messages import sizeof
from vgc_multiplayer.messages.catalogue import Catalogue
from vgc_multiplayer.messages.headers import read_header
from vgc_multiplayer.messages.headers.model import TARGETS, flattened
from vgc_multiplayer.messages.headers.writer import write_module

pytestmark = pytest.mark.slow

STRUCTS = 200
SHAPES = 160
COMPILERS = {
    "console": ["arm-none-eabi-g++", "-mcpu=cortex-m33", "-DPICO_BUILD"],
    "desktop": ["c++"],
    "web": ["em++"],
}

PREAMBLE = """
#include <array>
#include <cstddef>
#include <cstdint>
#define THREE 3
constexpr int TWO = THREE - 1;
namespace ns { typedef uint16_t word; using wide = long long; }
enum Tiny { T0, T1 };
enum Signed { S0 = -1, S1 = 1 };
enum Middle { M0, M1, M2 = 1000 };
enum class Fixed : uint16_t { F0, F1 };
enum class Plain { P0, P1 };
"""
SIGNED = ["int8_t", "int16_t", "int32_t", "int64_t", "long", "short", "ns::wide", "int_fast8_t"]
UNSIGNED = ["uint8_t", "ns::word", "uint32_t", "uint64_t", "size_t", "char", "uint_fast16_t"]
ENUMS = ["Tiny", "Signed", "Middle", "Fixed", "Plain"]


class Generator:
    """Each field comes with a way to make up a value, written for C++ and for Python."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.fields, self.source, self.nestable = {}, [PREAMBLE], []

    def scalar(self):
        dice = self.dice
        name = dice.choice([*SIGNED, *UNSIGNED, *ENUMS, "float", "double", "bool"])
        if name in ENUMS:
            return name, (f"{name}(1)", "1")
        number = dice.randint(-100 if name in SIGNED else 1, 100)
        text = {"bool": "1", "float": f"{number}.5", "double": f"{number}.25"}.get(
            name, str(number)
        )
        return name, (text, text)

    def item(self):
        if self.nestable and self.dice.random() < 0.15:
            name = self.dice.choice(self.nestable)
            return name, self.value(name)
        return self.scalar()

    def field(self, name, packing):
        dice, (kind, (cpp, python)) = self.dice, self.item()
        roll, count = dice.random(), dice.choice([("1", 1), ("TWO", 2), ("THREE", 3)])
        items = [", ".join([text] * count[1]) for text in (cpp, python)]
        if roll < 0.2:
            kind, width = dice.choice(SIGNED[:4] + UNSIGNED[:4]), dice.randint(2, 8)
            width *= dice.choice([1, 3]) if re.search("32|64", kind) else 1
            number = str(dice.randint(-2, 1) if kind in SIGNED else dice.randint(1, 3))
            gap = dice.choice(["", "", "", " uint8_t : 3;", " uint16_t : 0;"])
            return f"{kind} {name} : {width};{gap}", (number, number)
        if roll < 0.27 or (kind == "char" and roll < 0.5):
            return f"char {name}[{dice.randint(3, 7)}];", ('"hi"', "'hi'")
        if roll < 0.4:
            return f"{kind} {name}[{count[0]}];", (f"{{{items[0]}}}", f"[{items[1]}]")
        if roll < 0.5 and packing != "attribute":
            cpp = f"{{{{{items[0]}}}}}"
            return f"std::array<{kind}, {count[0]}> {name};", (cpp, f"[{items[1]}]")
        aligned = "alignas(16) " if roll > 0.96 and not packing else ""
        return f"{aligned}{kind} {name};", (cpp, python)

    def add(self, name):
        dice = self.dice
        packing = dice.choice(["", "", "", "attribute", 1, 2, 4])
        made = {f"f{n}": self.field(f"f{n}", packing) for n in range(dice.randint(1, 7))}
        self.fields[name] = made
        body = " ".join(declaration for declaration, _ in made.values())
        before = "alignas(16) " if not packing and dice.random() < 0.1 else ""
        after = " __attribute__((packed))" if packing == "attribute" else ""
        text = f"struct {before}{name} {{ {body} int method() const {{ return 1; }} }}{after};"
        if isinstance(packing, int):
            text = f"#pragma pack(push, {packing})\n{text}\n#pragma pack(pop)"
        self.source.append(text)
        if len(self.value(name)[0]) < 150:
            self.nestable.append(name)

    def value(self, name):
        cpp, python = zip(*(value for _, value in self.fields[name].values()), strict=True)
        return f"{{{', '.join(cpp)}}}", f"{name}({', '.join(python)})"


TEMPLATES = """
#define FIELD(type, name) type name;
#define MESSAGE(name, ...) struct name { __VA_ARGS__ };
#define PACKED __attribute__((packed))
struct Empty {};
template <class T, int N> struct Box { uint8_t count; T items[N]; };
template <class T> struct Box<T, 1> : Empty { T only; };
template <class T> struct Over : T { uint8_t over; };
template <class T> struct Again : Over<T> { uint16_t again; };
template <int K> struct Pick { uint8_t spare; };
"""


def shapes(seed):
    """Unions, templates, inheritance and macros, as a header and the names that it defines."""
    dice, lines, types, bases = random.Random(seed), [PREAMBLE, TEMPLATES], [], []
    serial = iter(range(1_000_000))

    def kind():
        small = [*SIGNED, *UNSIGNED, *ENUMS, "float", "double", "std::pair<uint8_t, int16_t>"]
        return dice.choice(types[:40] if types and dice.random() < 0.2 else small)

    def fields(plain=False):
        made = []
        for _ in range(dice.randint(1, 3)):
            name, roll = f"m{next(serial)}", dice.random()
            if plain:
                made.append(f"{dice.choice(SIGNED + UNSIGNED + ENUMS)} {name};")
            elif roll < 0.15:
                made.append(f"union {{ {fields(True)} struct {{ {fields(True)} }}; }};")
            elif roll < 0.25:
                made.append(f"union {{ {fields(True)} }} {name};")
            elif roll < 0.35:
                made.append(f"FIELD({dice.choice(SIGNED)}, {name})")
            elif roll < 0.5:
                made.append(f"uint8_t {name} = 0;")
            else:
                made.append(f"{kind()} {name};")
        return " ".join(made)

    for number in range(SHAPES):
        name, roll = f"T{number}x", dice.random() if len(bases) > 3 else 1
        one, two = dice.sample(bases[:12], 2) if len(bases) > 3 else (None, None)
        if roll < 0.1:
            lines.append(f"union {name} {{ {fields(True)} }};")
        elif roll < 0.2:
            lines.append(f"using {name} = Box<{kind()}, {dice.randint(1, 3)}>;")
        elif roll < 0.3:
            lines.append(f"typedef {dice.choice(['Over', 'Again'])}<{one}> {name};")
        elif roll < 0.4:
            lines.append(f"template <> struct Pick<{number}> : {one} {{ {fields()} }};")
            name = f"Pick<{number}>"
        elif roll < 0.65:
            parents = dice.choice([one, f"{one}, {two}", f"Empty, {one}", f"Over<{one}>"])
            lines.append(f"struct {name} : {parents} {{ {fields()} }};")
        elif roll < 0.72:
            lines.append(f"MESSAGE({name}, {fields()})")
        elif roll < 0.8:
            lines.append(f"struct {name} {{ {fields(True)} }} PACKED;")
        else:
            extra = f"\n#ifdef PICO_BUILD\n{fields(True)}\n#endif\n" * (dice.random() < 0.3)
            lines.append(f"struct {name} {{ {fields()} {extra} }};")
            bases.append(name)
        types.append(name)
    return "\n".join(lines), types


def compile_data(compiler, folder, definitions):
    """Have the compiler fill in constants, and read them back from the object file."""
    lines = [
        f'extern const {kind} v{number} __attribute__((section(".v{number}"))) = {value};'
        for number, (kind, value) in enumerate(definitions)
    ]
    (folder / "data.cpp").write_text('#include "all.hpp"\n' + "\n".join(lines))
    subprocess.run([*compiler, "-std=gnu++17", "-w", "-c", "data.cpp"], cwd=folder, check=True)
    built = (folder / "data.o").read_bytes()
    found = wasm_segments(built) if built.startswith(b"\0asm") else elf_sections(built)
    return [found[b".v%d" % number] for number in range(len(definitions))]


def elf_sections(elf):
    wide = elf[4] == 2
    (table,) = struct.unpack_from("<Q" if wide else "<I", elf, 40 if wide else 32)
    step, count, names = struct.unpack_from("<3H", elf, 58 if wide else 46)
    form = "<I20xQQ" if wide else "<I12xII"
    sections = [struct.unpack_from(form, elf, table + step * index) for index in range(count)]
    return {
        elf[sections[names][1] + name :].split(b"\0", 1)[0]: elf[start : start + size]
        for name, start, size in sections
    }


def wasm_segments(wasm):
    """An object's data segments, by the names that its linking section gives them."""

    def number(stream):
        byte = stream.read(1)[0]
        return byte & 127 | (number(stream) << 7 if byte & 128 else 0)

    def blob(stream):
        return stream.read(number(stream))

    def parts(stream):
        while kind := stream.read(1):
            yield kind[0], io.BytesIO(blob(stream))

    segments, names = [], []
    for kind, section in parts(io.BytesIO(wasm[8:])):
        if kind == 11:
            for _ in range(number(section)):
                section.read(2), number(section), section.read(1)  # Its address.
                segments.append(blob(section))
        elif kind == 0 and blob(section) == b"linking":
            number(section)  # The version.
            listed = dict(parts(section))[5]
            for _ in range(number(listed)):
                names.append(blob(listed))
                number(listed), number(listed)  # Its alignment and flags.
    return dict(zip(names, segments, strict=True))


def needs_compiler(target):
    if not shutil.which(COMPILERS[target][0]):
        pytest.skip(f"needs {COMPILERS[target][0]}")
    if target == "desktop" and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("needs x86-64 Linux")


def catalogue_of(header):
    module = header.path.with_suffix(".py")
    module.write_text(write_module(header))
    return Catalogue(module)


def claims(header, target, names):
    """C++ expressions, each with the value that we say it has."""
    found = {}
    for name in names:
        ours = header.structs[target][name]
        found[f"sizeof({name})"] = ours.size
        for member, bit in flattened(ours):
            if not getattr(member.type, "anonymous", False):
                found[f"__builtin_offsetof({name}, {member.name})"] = bit // 8
                found[f"sizeof((({name} *)0)->{member.name})"] = member.type.size
    return found


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    source, names = shapes(seed=7)
    path = tmp_path_factory.mktemp("shapes") / "all.hpp"
    path.write_text(source)
    header = read_header(path)
    assert not {name: why for name, why in header.left_out.items() if name != "Empty"}
    return header, names


@pytest.mark.parametrize("target", COMPILERS)
def test_unions_templates_bases_and_macros_match_the_compilers(shaped, target):
    needs_compiler(target)
    header, names = shaped
    ours = claims(header, target, names)
    theirs = compile_data(COMPILERS[target], header.path.parent, [("uint32_t", e) for e in ours])
    assert ours == {e: int.from_bytes(data, "little") for e, data in zip(ours, theirs, strict=True)}


def test_every_size_is_clangs_own_and_the_python_classes_agree(shaped):
    from clang import cindex

    header, names = shaped
    known, prelude = catalogue_of(header), ROOT / "vgc_multiplayer/messages/headers/prelude.hpp"
    source = re.sub(r"#include.*", "", header.path.read_text())
    for target, flags in TARGETS.items():
        said = claims(header, target, names)
        said |= {f"sizeof({name})": s.size for name, s in header.structs[target].items()}
        checks = "".join(f"\nstatic_assert({e} == {value});" for e, value in said.items())
        files = [("check.cpp", prelude.read_text() + source + checks)]
        unit = cindex.Index.create().parse("check.cpp", ["-std=gnu++17", "-w", *flags], files)
        assert not [each.spelling for each in unit.diagnostics]
        layouts = known.layouts(target)
        for name in names:
            layout, struct = (
                layouts[re.sub(r"\W", "_", name.rstrip(">"))],
                header.structs[target][name],
            )
            assert layout.size == struct.size
            assert list(layout.offsets.values()) == [member.offset for member in struct.members]


@pytest.mark.slow
@pytest.mark.parametrize("target", COMPILERS)
def test_sizes_offsets_and_bytes_match_the_compilers(target, tmp_path):
    needs_compiler(target)
    generator = Generator(seed=5)
    names = [f"R{number}" for number in range(STRUCTS)]
    for name in names:
        generator.add(name)
    path = tmp_path / "all.hpp"
    path.write_text("\n".join(generator.source))

    header = read_header(path)
    assert header.left_out == {}
    ours = header.structs[target]
    places = [(name, m) for name in names for m in ours[name].members if not m.bits]
    definitions = [(name, generator.value(name)[0]) for name in names]
    definitions += [("uint32_t", f"offsetof({name}, {member.name})") for name, member in places]
    theirs = compile_data(COMPILERS[target], tmp_path, definitions)

    offsets = [int.from_bytes(data, "little") for data in theirs[STRUCTS:]]
    assert [member.offset for _, member in places] == offsets
    known = catalogue_of(header)
    classes = {name: layout.cls for name, layout in known.layouts(target).items()}
    for name, data in zip(names, theirs, strict=False):
        source = next(text for text in generator.source if f" {name} {{" in text)
        assert ours[name].size == sizeof(classes[name]) == len(data), source
        assert known.encode(generator.value(name)[1], target) == data, source
        assert classes[name].decode(data).encode() == data, source


ASKS_FOR_ITS_COMPILER = """
#include <cstddef>
#include <cstdint>
#include <ctime>
#if __GNUC__ >= 5
#pragma pack(1)
#endif
struct Stamp {
  uint8_t kind;
#ifdef __clang__
  uint16_t spare;
#endif
  time_t sent;
};
"""


def test_a_header_that_asks_for_its_compiler_hears_of_gcc(tmp_path):
    (path := tmp_path / "all.hpp").write_text(ASKS_FOR_ITS_COMPILER)
    sizes = {target: found["Stamp"].size for target, found in read_header(path).structs.items()}
    assert sizes == {"console": 9, "desktop": 9, "windows": 16, "web": 16}
