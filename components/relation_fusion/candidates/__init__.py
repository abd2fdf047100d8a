"""Candidate pairs, sentence boundaries and the context of each pair."""
