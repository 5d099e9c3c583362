"""Speed and memory targets, as ratios within one run. Run one with `python -m benchmarks.NAME`."""
