"""The commands that inspect and convert datasets."""
