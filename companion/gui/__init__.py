"""The companion's window, and the simulated console's."""
