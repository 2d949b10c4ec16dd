"""The blocks that every HTML report is built from."""
