"""SQL scenarios: the file format, the mapping of table names, and the translation of statements into steps."""
