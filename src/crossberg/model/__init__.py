"""Replay a plan in memory according to the Iceberg spec. This is the only source of expected results."""
