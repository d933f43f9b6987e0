from contextlib import closing

import pytest

from crossberg.inspector.facade import open_inspector
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.stack import StackSpec
from crossberg.stack.lifecycle import open_stack


@pytest.mark.engines
@pytest.mark.slow
def test_populated_metastore_database_upgrades_from_3_to_4(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSBERG_STATE", str(tmp_path / "state"))
    entries = []
    for version in ("3.1.3", "4.0.0"):
        stack_spec = StackSpec((), {"metastore": version}, data_directory=tmp_path / "data")
        with (
            open_stack(stack_spec, tmp_path / version) as stack,
            closing(open_inspector(stack.catalog_config)) as inspector,
        ):
            if not entries:
                inspector.create_namespace("kept")
                inspector.perform_action(steps.Create(parse_columns("id int")), "kept", "t")
            entries.append(inspector.load_entry("kept", "t"))
    assert entries[0].metadata_location == entries[1].metadata_location
    assert "to-4.0.0.derby.sql" in (tmp_path / "4.0.0/metastore.log").read_text()
