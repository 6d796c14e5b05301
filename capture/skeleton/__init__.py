"""Joints, track files, skeletal features, and importers for other tools' files."""
