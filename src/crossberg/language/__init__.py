"""The scenario API, and the discovery of scenario files."""
