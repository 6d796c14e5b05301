"""Runs the sources, restarts them when they fail, and keeps the record straight."""
