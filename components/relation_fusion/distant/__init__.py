"""Distant supervision: bags labelled by matching a table of known facts against raw texts."""
