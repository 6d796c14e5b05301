"""Counts a worker once where two cameras see the same floor."""
