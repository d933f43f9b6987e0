"""Load sample data from files, DataFrames and Arrow tables, typed by a table's schema."""
