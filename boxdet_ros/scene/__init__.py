"""What needs the whole frame: the ground, neighbours, hidden edges and the catalogue."""
