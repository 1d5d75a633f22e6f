title: Trails
author: vgc-multiplayer
description: Two riders leave walls behind them. The last one riding wins.
version: v1
category: game
icon:
  file: icon.png
splash:
  file: splash.png
