"""What the pytest plugin's fixtures hand to a test."""
