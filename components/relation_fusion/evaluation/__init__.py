"""Metrics, the HTML report and its plots."""
