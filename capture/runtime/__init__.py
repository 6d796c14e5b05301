"""The capture process: its jobs, its messages, and starting and stopping it."""
