"""``python -m fundusforge``."""

from fundusforge.cli import main

main()
