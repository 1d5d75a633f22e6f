"""The colours that the samples and the menus of ``vgc play`` share."""

NIGHT = (15, 17, 23)
PANEL = (28, 31, 42)
LINE = (47, 53, 70)
DIM = (134, 142, 162)
WHITE = (236, 239, 246)
GOLD = (240, 192, 96)
GREEN = (104, 214, 140)
RED = (244, 110, 110)
PLAYERS = [(86, 205, 214), (226, 140, 232), GOLD, GREEN, RED, (118, 160, 255)]
