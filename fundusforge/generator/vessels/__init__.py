"""The vessel trees: how they grow and how they look."""
