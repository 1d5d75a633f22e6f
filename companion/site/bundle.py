"""Building the page's scripts with npm. No bundle and no library's code is kept in the project."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from . import SiteError

_IN_WHEEL = Path(__file__).with_name("web")
SOURCES = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "web"

# The lock file pins each library by its hash, and none of their install scripts is run.
_INSTALL = ["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]


def build_bundle() -> dict[str, bytes]:
    """Return the files that are the same for every site, by name. ``index.html`` is a template."""
    node, npm = shutil.which("node"), shutil.which("npm")
    if not (node and npm):
        raise SiteError("vgc site needs Node.js and its npm: install them from https://nodejs.org")
    with tempfile.TemporaryDirectory(prefix="vgc-site-") as temporary:
        work = Path(temporary)
        shutil.copytree(SOURCES / "src", work / "src")
        for name in ("build.js", "package.json", "package-lock.json"):
            shutil.copyfile(SOURCES / name, work / name)
        _run([npm, *_INSTALL], work, "npm could not fetch the page's libraries")
        _run([node, "build.js", "out"], work, "the page did not build, which needs Node.js 20")
        return {path.name: path.read_bytes() for path in (work / "out").iterdir()}


def _run(command: list[str], folder: Path, problem: str) -> None:
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise SiteError(f"{problem}. It said:\n{done.stdout.strip()}")
