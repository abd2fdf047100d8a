"""Training configs, schedules, and the assembly of a trained pipeline."""
