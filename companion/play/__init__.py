"""The loader of a game's file, and the menus and overlays that ``vgc play`` puts around it."""
