"""Run a stack's servers as processes or containers."""
