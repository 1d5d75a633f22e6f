"""The SDK's classic: each side sends its player twenty times a second.

Start it twice and the copies find each other. It also takes --listen, --connect and --serial.
"""

import math
import struct
import time

import vgc_multiplayer as mp

# struct { int16_t x, y; uint8_t facing; }; the x is the byte of padding that C++ adds.
PLAYER = struct.Struct("<hhBx")


def on_message(data: bytes) -> None:
    if len(data) == PLAYER.size:
        x, y, facing = PLAYER.unpack(data)
        print(f"the other player is at ({x}, {y}), facing {facing}")


mp.message_received = on_message
mp.enable_multiplayer()

status = ""
next_send = time.monotonic()
while True:
    mp.poll(next_send - time.monotonic())
    if status != mp.multiplayer_status():
        status = mp.multiplayer_status()
        print(status)
    if (now := time.monotonic()) >= next_send:
        next_send = max(next_send + 1 / 20, now)
        if mp.is_multiplayer_connected():
            x, y = 64 + 40 * math.cos(now), 64 + 40 * math.sin(now)
            mp.send_message(PLAYER.pack(round(x), round(y), int(now) % 4))
