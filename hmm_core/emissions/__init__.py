"""How probable an observation is in each state."""
