"""What ``vgc site`` does: build the page in ``web/``, add a game to it, and write the folder."""


class SiteError(Exception):
    """The site cannot be made. The text is a sentence for the user."""
