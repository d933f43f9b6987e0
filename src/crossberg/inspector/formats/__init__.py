"""One reader per file format. Each returns the file's own schema and values, independently of the table."""
