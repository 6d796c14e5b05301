"""What the tests and the benchmarks share: running services, browsers and made-up input."""
