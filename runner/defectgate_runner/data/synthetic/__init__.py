"""Generated pavement with known defects."""

VERSION = "2"
"""Raise it with any change to the tiles: scores of different versions cannot be compared."""
