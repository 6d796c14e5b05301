"""Pretrained networks: their weights, and the runtimes that run them."""
