"""The files that a scoring leaves."""
