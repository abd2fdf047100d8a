"""The Thinc architectures, and the shim around their PyTorch networks."""
