"""Cuts highlights out of a file or a recording."""
