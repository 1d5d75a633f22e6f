"""Moves about and sends its state twenty times a second: the SDK's classic."""

import random
import struct

from firmware_sim.sdk import debug, enable_multiplayer, is_multiplayer_connected, send_message

STATE = struct.Struct("<hhBx")  # struct { int16_t x, y; uint8_t facing; }
STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]  # By facing: up, right, down, left.
LOW, HIGH = 8, 119

dice = random.Random(1)
x, y, facing = 64, 64, 1
other: tuple[int, int, int] | None = None
was_connected = False


def init() -> None:
    enable_multiplayer()


def update(time_ms: int) -> None:
    global was_connected, other
    connected = is_multiplayer_connected()
    if connected != was_connected:
        was_connected, other = connected, None
        debug("player 2 joined" if connected else "player 2 left")
    if time_ms % 20 == 0:
        wander()
    if connected and time_ms % 50 == 0:
        send_message(STATE.pack(x, y, facing))


def message_received(data: bytes) -> None:
    global other
    if len(data) == STATE.size:
        other = STATE.unpack(data)


def wander() -> None:
    global facing
    if not walk() or dice.random() < 0.03:
        facing = dice.randrange(4)


def walk() -> bool:
    global x, y
    dx, dy = STEPS[facing]
    inside = LOW <= x + dx <= HIGH and LOW <= y + dy <= HIGH
    if inside:
        x, y = x + dx, y + dy
    return inside
