"""The shared types, and the files that hold them."""
