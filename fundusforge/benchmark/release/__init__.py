"""Publishing a database."""
