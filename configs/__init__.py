"""The shipped training configs. They are installed as `relation_fusion.configs`."""
