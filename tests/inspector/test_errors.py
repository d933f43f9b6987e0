"""Which inspector errors have a message that is safe to show without table values."""

import pytest

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.files import parse_file
from crossberg.inspector.projection import project_file_rows
from crossberg.inspector.store import Store
from crossberg.plan.parser import parse_columns


@pytest.mark.parametrize("location", ["{}/missing", "{}/damaged", "s3://bucket/key"])
def test_error_with_location_has_no_safe_message(tmp_path, location):
    (tmp_path / "damaged").write_bytes(b"not a data file")
    with pytest.raises(UnreadableError) as caught:
        Store("file:/", {}).read_file(location.format(tmp_path), parse_file)
    assert caught.value.safe_message is None


def test_library_error_has_no_safe_message(table_factory):
    schema = {"type": "record", "name": "r", "fields": [{"name": "c", "type": "string", "field-id": 1}]}
    content = table_factory().write_avro(schema, [{"c": "secret"}]).read_bytes().replace(b"secret", b"secre\xff")
    with pytest.raises(UnreadableError, match="UnicodeDecodeError") as caught:
        project_file_rows(parse_file(content), parse_columns("c string"))
    assert caught.value.safe_message is None


def test_schema_error_has_safe_message(table_factory):
    content = table_factory().write_parquet({"c": ["secret"]}).read_bytes()
    with pytest.raises(UnreadableError) as caught:
        project_file_rows(parse_file(content), parse_columns("c string"))
    assert "no name mapping" in caught.value.safe_message
