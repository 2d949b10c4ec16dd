"""Running an algorithm, whoever wrote it."""
