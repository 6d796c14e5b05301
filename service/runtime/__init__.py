"""Long-running work: supervised sources, batches of recordings and teaching."""
