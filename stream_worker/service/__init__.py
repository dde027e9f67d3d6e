"""Kafka and Redis around the two stages."""
