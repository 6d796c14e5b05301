"""Teach: capturing and labelling tracks, training on them, and switching models."""
