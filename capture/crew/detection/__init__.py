"""Finds people in one frame."""
