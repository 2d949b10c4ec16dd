"""The optic disc and its cup."""
