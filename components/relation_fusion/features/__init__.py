"""From Docs to arrays. This package uses NumPy, and does not import PyTorch."""
