"""A connection's life: looking, linked, dropped, retrying."""
