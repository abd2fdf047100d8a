"""Bags, facts and entity resolution."""
