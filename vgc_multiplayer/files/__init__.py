"""Filling and reading the buffers that a C++ game has named with ``vgc::Files``."""

from .transfer import TransferError, get, put

__all__ = ["TransferError", "get", "put"]
