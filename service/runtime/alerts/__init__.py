"""Raises and clears alerts: `conditions` tests the rules, and `monitor` times and stores them."""
