"""The commands that run and judge algorithms."""
