"""Running an unmodified desktop build of a C++ game."""
