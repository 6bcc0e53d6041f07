"""Run all with `make bench`, or one with `python -m benchmarks.NAME`. Every server here is on loopback."""
