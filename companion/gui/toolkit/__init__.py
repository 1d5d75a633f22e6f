"""Dear ImGui in our windows and our style. Nothing here knows about traffic."""
