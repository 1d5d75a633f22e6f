"""Which file is a web build's page."""

from pathlib import Path

PAGE_SUFFIXES = (".html", ".htm")


def find_page(path: str) -> Path:
    """Return the page that ``path`` names: a file, or a folder's only page or its index.

    Raises:
        ValueError: There is no such page.
    """
    page = Path(path).expanduser().absolute()
    if page.is_dir():
        pages = [each for each in page.iterdir() if each.suffix.lower() in PAGE_SUFFIXES]
        if len(pages) != 1 and page / "index.html" not in pages:
            raise ValueError(f"the folder {path} has {len(pages)} pages; name the game's .html")
        page = pages[0] if len(pages) == 1 else page / "index.html"
    if page.suffix.lower() not in PAGE_SUFFIXES:
        raise ValueError(f"{path} is no page; name the web build's .html file")
    if not page.is_file():
        raise ValueError(f"there is no page at {path}")
    return page.resolve()
