"""The second level of the model: goals, their steps, and deviations from them."""
