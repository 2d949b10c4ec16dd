"""Shapes that every part shares: vessel graphs, landmarks, the field of view, and their measurements."""
