"""Measurements. `python -m benchmarks NAME` rewrites `docs/benchmarks/NAME.md`."""
