"""A record at rest."""
