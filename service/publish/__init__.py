"""Sends stored events to other systems."""
