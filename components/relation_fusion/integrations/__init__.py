"""Extractors for graph frameworks. A framework's module needs the extra with its name."""
