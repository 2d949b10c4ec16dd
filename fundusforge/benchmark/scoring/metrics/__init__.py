"""The arithmetic of the scores."""
