"""How the vessels look, and their masks."""
