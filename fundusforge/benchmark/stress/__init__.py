"""Finding where an algorithm breaks."""
