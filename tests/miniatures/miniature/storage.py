"""One database holds the tables, a copy of each at each snapshot, and a log of the changes."""

import sqlite3

FIRST_ID = 7_000_000_000_000  # like a real snapshot id, it collides with no value in a scenario
FIRST_MILLIS = 1_700_000_000_000


def open_database(path):
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = OFF")
    database.execute("PRAGMA case_sensitive_like = ON")
    return database


def create_database(path):
    database = open_database(path)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("CREATE TABLE IF NOT EXISTS changes (number INTEGER PRIMARY KEY, name TEXT, operation TEXT)")
    database.execute("CREATE TABLE IF NOT EXISTS format_versions (name TEXT PRIMARY KEY, version INTEGER)")
    return database


def record_change(database, table, operation):
    number = database.execute("INSERT INTO changes VALUES (NULL, ?, ?)", (table, operation)).lastrowid
    if operation:
        column_list = ", ".join(f"`{name}` {type_}" for name, type_, _ in get_columns(database, table))
        database.execute(f"CREATE TABLE {table}__at{FIRST_ID + number} ({column_list})")
        database.execute(f"INSERT INTO {table}__at{FIRST_ID + number} SELECT * FROM {table}")


def get_columns(database, table):
    return database.execute('SELECT name, lower(type), "notnull" FROM pragma_table_info(?)', (table,)).fetchall()
