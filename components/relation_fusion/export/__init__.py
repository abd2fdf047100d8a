"""Export of a run's facts, with one module per format."""
