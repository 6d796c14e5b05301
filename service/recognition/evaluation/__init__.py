"""Scores models against labels."""
