"""The messages of the C++ library's matches, as bytes and in words: no I/O, no clock."""
