"""Conversion, splits, validation and the corpus readers."""
