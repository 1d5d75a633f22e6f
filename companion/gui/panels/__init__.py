"""The parts of the companion's window, apart from the plots."""
