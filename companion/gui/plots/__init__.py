"""The plots: what is plotted, its numbers, and drawing them."""
