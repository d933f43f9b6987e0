"""Writes repros: SQL scenarios that show one failure."""
