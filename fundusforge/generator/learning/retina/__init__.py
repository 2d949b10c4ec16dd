"""Measuring the retina between the vessels: its colours and its textures."""
