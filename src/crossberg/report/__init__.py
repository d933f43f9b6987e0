"""Views of a run file. None of them needs an engine."""
