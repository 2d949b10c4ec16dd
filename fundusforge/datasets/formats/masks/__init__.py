"""Masks and probability maps, in whichever code their classes are held."""
