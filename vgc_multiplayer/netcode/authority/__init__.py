"""The side that runs the rules: who gets a seat, the room, and what each guest is sent."""
