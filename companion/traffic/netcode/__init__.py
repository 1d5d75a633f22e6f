"""Decoding our own netcode, and protocol 1 in stored captures.

It takes two steps. A ``Follower`` sees every record in order, and marks the netcode's with all
that they need from earlier ones. A ``NetcodeDecoder`` can then read any marked record by itself,
as the window does, and as a filtered capture needs.
"""
