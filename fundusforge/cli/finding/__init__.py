"""The commands that analyse photographs."""
