"""The run file, and the findings that a run is checked against."""
