"""The import directions of docs/internals/architecture.md."""

import ast
import functools
import graphlib
import importlib.util
import subprocess
import sys

import pytest

from support import ROOT

PACKAGES = "vgc_multiplayer", "firmware_sim", "companion"
EVERYWHERE = {"clock", "errors", "extras", "prefix", "rate_limit", "reasons", "targets", "text"}
BELOW = {layer: set() for layer in (*EVERYWHERE, "wire", "userfiles")}
BELOW["waiting"] = set()
BELOW["transports"] = {"waiting", "wire", "userfiles"}
BELOW["link"] = {"transports", "wire"}
BELOW["aio"] = {"link", "transports", "wire"}
BELOW["game"] = {"link", "transports"}
BELOW["messages"] = {"userfiles"}
BELOW["match"] = {"messages"}
BELOW["files"] = {"messages", "link"}
BELOW["netcode"] = {"messages", "wire"}
BELOW["service"] = {"link", "transports", "wire"}
BELOW["relay"] = {"service", "link", "transports"}
BELOW["server"] = {"service", "netcode", "link", "transports", "wire"}
BELOW["client"] = {"netcode", "link", "transports", "wire"}
BELOW["runtime"] = {"game", "netcode"}
BELOW["games"] = {"runtime", "netcode", "messages"}
for layer in BELOW.values():
    layer |= {"waiting"} if "transports" in layer else set()
BELOW["__init__"] = set(BELOW)

IO_AND_CLOCKS = {"time", "datetime", "socket", "select", "selectors", "threading", "os", "serial"}


def sources(folder):
    return (ROOT / folder).rglob("*.py")


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_of(path) for package in PACKAGES for path in sources(package)}


@functools.cache
def imports(path):
    """The modules that a file imports. In ``from a import b``, that is ``a.b`` if it is one."""
    package, found = ".".join(path.relative_to(ROOT).parts[:-1]), set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            found.update(name if name in MODULES else base for name in names)
    return found


def layer_of(module):
    """The part of the library that a module is in. The pipe's parts are layers of their own."""
    return module.removeprefix("vgc_multiplayer.").removeprefix("pipe.").partition(".")[0]


def all_imports(folder):
    return [(path, name) for path in sources(folder) for name in imports(path)]


def test_the_librarys_imports_run_downward():
    for path, name in all_imports("vgc_multiplayer"):
        layer = layer_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        top = name.partition(".")[0]
        assert top not in ("companion", "firmware_sim", "click", "rich"), path
        if top == "vgc_multiplayer":
            assert layer_of(name) in BELOW[layer] | EVERYWHERE | {layer}, f"{path} imports {name}"
        assert top != "sdl2" or path.match("runtime/sdl/__init__.py"), path


def test_the_runtime_loads_without_the_netcode_or_sdl():
    code = "import sys, vgc_multiplayer.runtime; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    unwanted = ("client", "netcode", "messages", "games")
    assert not {"sdl2", *(f"vgc_multiplayer.{name}" for name in unwanted)} & set(loaded)


def test_a_lone_relay_loads_no_game_server_netcode_or_cluster():
    code = "import sys, vgc_multiplayer.relay as r; r.Relay(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    unwanted = "server", "netcode", "service.cluster", "service.metrics"
    assert not {f"vgc_multiplayer.{name}" for name in unwanted} & set(loaded)


@pytest.mark.parametrize("layer", ["pipe/wire", "netcode"])
def test_the_protocols_do_no_io_and_read_no_clock(layer):
    assert not {name for _, name in all_imports(f"vgc_multiplayer/{layer}")} & IO_AND_CLOCKS


def test_the_simulator_knows_nothing_of_the_companion():
    assert not [path for path, name in all_imports("firmware_sim") if name.startswith("companion")]


@pytest.mark.parametrize("module", ["firmware.py", "packets.py"])
def test_the_simulators_parser_shares_nothing_with_the_library(module):
    assert not any("vgc_multiplayer" in name for name in imports(ROOT / "firmware_sim" / module))


def test_the_companions_imports_run_downward():
    layers = ["__init__", "__main__", "cli", "commands", "gui", "site", "generate", "play"]
    layers += ["terminal", "monitor", "traffic"]
    layers += ["endpoints", "failures", "whole_files", "privacy"]
    for path, name in all_imports("companion"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        allowed = layers[layers.index(layer) :]
        if name.startswith("companion."):
            assert name.split(".")[1] in allowed, f"{path} imports {name}"


def test_no_module_imports_itself_however_indirectly():
    """Imports inside a function, or only for type checking, count too."""
    graph = {module_of(path): imports(path) for package in PACKAGES for path in sources(package)}
    order = graphlib.TopologicalSorter(graph).static_order()  # Its error names the cycle.
    assert set(order) >= set(graph)


def test_the_tests_and_the_benchmarks_share_only_support():
    outside = {"tests", "benchmarks", "support"}
    allowed = {"tests": {"tests", "support"}, "benchmarks": {"benchmarks", "support"}}
    for folder in (*PACKAGES, *outside):
        for path, name in all_imports(folder):
            assert name.partition(".")[0] not in outside - allowed.get(folder, {folder}), path


def test_the_windows_folders_import_downward():
    below = {"panels": {"plots", "model", "toolkit"}, "plots": {"model", "toolkit"}}
    for folder in ("panels", "plots", "model", "toolkit"):
        for path, name in all_imports(f"companion/gui/{folder}"):
            if name.startswith("companion.gui."):
                assert name.split(".")[2] in below.get(folder, set()) | {folder}, path
            assert folder != "model" or not name.startswith("imgui"), path
