"""The one folder layout for truth and for predictions."""
