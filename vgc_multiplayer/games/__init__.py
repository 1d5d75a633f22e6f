"""The sample games, and the menus and overlay that every game run by ``vgc play`` shares."""
