"""A game with ``vgc::Files``, for the tests and for the benchmark."""
