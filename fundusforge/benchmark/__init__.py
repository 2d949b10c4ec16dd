"""Scoring algorithms, checking realism, stress studies and their reports."""
