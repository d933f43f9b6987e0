"""How `sql` splits its input into statements."""

import pytest

from crossberg.cli.sql_command import _split_statements


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("SELECT 1;SELECT\n4 / 2 - 1", ["SELECT 1", "SELECT\n4 / 2 - 1"]),
        ("""SELECT ';', "a;", `b;`, '/*', '--'; ;""", ["""SELECT ';', "a;", `b;`, '/*', '--'"""]),
        ("-- it's; /*\nSELECT 1;\n-- the end", ["-- it's; /*\nSELECT 1"]),
        ("DELETE FROM t /* all;\nbut one */ WHERE id <> 1;", ["DELETE FROM t /* all;\nbut one */ WHERE id <> 1"]),
        ("/* it's -- */ SELECT 1;\nSELECT 2 /**/;", ["/* it's -- */ SELECT 1", "SELECT 2 /**/"]),
        ("SELECT 1;\n/* SELECT 2;\nDROP TABLE t;\n*/\n", ["SELECT 1"]),
    ],
)
def test_split_ignores_semicolons_in_quotes_and_comments(text, statements):
    assert list(_split_statements(iter(text.splitlines(keepends=True)), False)) == statements


def test_backslash_escapes_quote_only_if_dialect_supports_it():
    text = r"SELECT 'a\'; SELECT 2 -- '"
    assert list(_split_statements(iter([text]), True)) == [text]
    assert list(_split_statements(iter([text]), False)) == [r"SELECT 'a\'", "SELECT 2 -- '"]
