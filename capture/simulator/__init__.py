"""A simulated site: frames as a RealSense would give them, and the truth behind each."""
