"""Recognition, storage, the API, the dashboard and the command line."""
