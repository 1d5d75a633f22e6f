"""What the game server and the relay share. Nothing here knows of games or of the netcode."""
