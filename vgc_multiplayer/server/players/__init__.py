"""A server's connections: who is let in, and each player's pipe and UDP lane."""
