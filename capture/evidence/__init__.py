"""What the depth image says about objects: the load in a worker's hands, and each station."""
