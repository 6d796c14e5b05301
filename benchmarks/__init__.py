"""Measurements. `./run benchmarks NAME` rewrites `docs/benchmarks/NAME.md`."""
