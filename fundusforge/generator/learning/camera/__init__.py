"""Measuring the camera that took the photographs."""
