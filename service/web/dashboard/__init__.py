"""The page, its files and the routes that serve its views."""
