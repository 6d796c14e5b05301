"""Readers that turn other tools' keypoint files into tracks."""
