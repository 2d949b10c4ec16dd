"""Finding vessels and landmarks in a photograph."""
