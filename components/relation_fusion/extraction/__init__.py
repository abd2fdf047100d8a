"""Corpus runs: executors, storage and aggregation on disk."""
