"""The simulated console's part in the soak."""

from firmware_sim.sdk import enable_multiplayer, is_multiplayer_connected, send_message
from tests.soak.side import console_side

message_received = console_side.on_message


def init():
    console_side.set_connected(False)
    enable_multiplayer()


def update():
    console_side.set_connected(is_multiplayer_connected())
    for message in console_side.messages(150):
        send_message(message)
