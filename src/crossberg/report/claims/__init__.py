"""Check a support table against a run."""
