"""What runs as the game: a Python file, a desktop build, or the console's own binary."""
