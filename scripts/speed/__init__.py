"""The measurements of `benchmark.py`, and their baselines."""
