"""Loads what repros need beyond a team's SQL: label options, library steps, and crossberg's own statements."""
