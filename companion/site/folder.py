"""Writing a site into a folder that may hold other things, such as a repository and a CNAME."""

import os
from pathlib import Path

from . import SiteError

MANIFEST = ".vgc-site"
"""Lists the files that were written, which alone may be replaced or removed the next time."""


def write_site(folder: Path, files: dict[str, bytes]) -> None:
    manifest = folder / MANIFEST
    listed = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    ours = {name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())}
    for name, data in files.items():
        path = folder / name
        if name not in ours and os.path.lexists(path) and (data or not path.is_file()):
            raise SiteError(f"{path} is in the way, and vgc site did not write it")

    folder.mkdir(parents=True, exist_ok=True)
    _list(manifest, ours | files.keys())  # First, so that a run that is cut short can be repeated.
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    for name in ours - files.keys():
        if (folder / name).is_file():
            (folder / name).unlink()
    _list(manifest, set(files))


def _list(manifest: Path, names: set[str]) -> None:
    manifest.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")
