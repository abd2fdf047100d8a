"""The starter corpus. It is installed as `relation_fusion.corpus`, because continued training rehearses on its text."""
