"""Turns what broadcasters already have into labelled records."""
