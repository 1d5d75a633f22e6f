"""Two players of the C++ library, on a virtual clock."""
