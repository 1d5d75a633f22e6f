"""A server's rooms: who goes in which, when each runs, and rules that fail. No sockets."""
