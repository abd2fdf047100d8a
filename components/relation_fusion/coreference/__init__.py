"""Coreference within a document: mentions, agreement, and the features of a link."""
