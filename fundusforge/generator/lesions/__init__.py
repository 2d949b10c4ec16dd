"""Lesions: where they lie, how they look, and their masks."""
