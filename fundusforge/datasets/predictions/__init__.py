"""What algorithms and other tools leave on disk."""
