"""Drawing the plots. ``model`` says what is plotted, and holds the numbers."""
