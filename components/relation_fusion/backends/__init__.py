"""How a network runs on a device: precision, quantization and threads."""
