"""Finds highlights in a stream of utterances. Knows nothing of Kafka, Redis or media files."""
