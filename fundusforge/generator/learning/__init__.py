"""Fitting a profile to labelled photographs."""
