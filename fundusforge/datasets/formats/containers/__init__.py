"""Picture files that Pillow cannot read whole."""
