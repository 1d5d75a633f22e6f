"""Drivers of the connection: finding a peer, doing its I/O, and delivering what it sends."""
