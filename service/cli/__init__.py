"""The `workface` command line."""
