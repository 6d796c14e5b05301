"""Frames to workers: sources, pose, tracking and skeletal features."""
