"""Learning a profile from photographs, and drawing phantoms from it."""
