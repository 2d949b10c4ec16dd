"""The commands that make phantoms."""
