"""A player's side: the connection to the authority, and the predicted copy of the room."""
