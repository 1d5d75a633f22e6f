"""The messages of player.hpp. Written by `vgc types --python`: edit the header."""

from vgc_multiplayer.messages import Message, i16, u8


class PlayerState(Message):
    """PlayerState: 6 bytes."""

    x: i16 = 0
    y: i16 = 0
    facing: u8 = 0


# Every message, as each machine lays it out.
CONSOLE = [PlayerState]
DESKTOP = [PlayerState]
