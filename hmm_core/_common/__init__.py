"""Array types, argument checks and saving, which every layer of the package shares."""
