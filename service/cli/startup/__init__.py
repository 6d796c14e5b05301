"""Wires the layers together and starts the service or the hub."""
