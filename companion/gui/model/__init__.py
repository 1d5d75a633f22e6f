"""What the companion's window shows, and the link that feeds it. Nothing here uses ImGui."""
