"""Datasets written as ordinary files, openly or blind."""
