"""Where the camera stands: its floor, its zones, and whether it has moved."""
