"""Vessel segmentation without a network."""
