"""The model that ships, and what builds it."""
