title: Sumo
author: vgc-multiplayer
description: Push the other ball out of a ring that shrinks.
version: v1
category: game
icon:
  file: icon.png
splash:
  file: splash.png
