"""Running an unmodified desktop build of a C++ game: alone, as a pair, or as the console."""
