"""Returns each message, and sends and prints nothing else."""

from firmware_sim.sdk import enable_multiplayer, send_message


def init() -> None:
    enable_multiplayer()


def update(time_ms: int) -> None:
    pass


def message_received(data: bytes) -> None:
    send_message(data)
