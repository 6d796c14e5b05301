"""The data that every layer shares: events, samples and site settings."""
