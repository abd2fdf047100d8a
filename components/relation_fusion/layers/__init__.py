"""PyTorch modules and losses. Attribute names of the modules are the keys of saved weights: do not rename them."""
