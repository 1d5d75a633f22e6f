"""The C++ library's matches: finding them in a capture, and playing them to a program."""
