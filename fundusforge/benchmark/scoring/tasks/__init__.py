"""What can be scored, one subject a module."""
