"""The Avro schemas that the inspector writes."""

import pytest
from pyiceberg.manifest import MANIFEST_LIST_FILE_SCHEMAS
from pyiceberg.utils.schema_conversion import AvroSchemaConversion

from crossberg.inspector.manifest_schemas import create_manifest_list_schema


@pytest.mark.parametrize("format_version", [2, 3])
def test_manifest_list_schema_equals_that_of_pyiceberg(format_version):
    fields = AvroSchemaConversion().iceberg_to_avro(MANIFEST_LIST_FILE_SCHEMAS[format_version])["fields"]
    expected = [
        {key: value for key, value in field.items() if key != "doc"}
        for field in fields
        if field["name"] != "key_metadata"
    ]
    assert create_manifest_list_schema(format_version)["fields"] == expected
