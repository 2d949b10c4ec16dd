"""Random numbers, lattices and textures, which know nothing of eyes."""
