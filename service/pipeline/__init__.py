"""Turns capture's messages into events, for every command."""
