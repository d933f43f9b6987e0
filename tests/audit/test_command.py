"""`crossberg audit` on SQLite engines with injected faults."""

from dataclasses import replace

import pytest

from crossberg.audit import row_differences, row_sources
from crossberg.inspector import UnreadableError
from crossberg.judge.observations import Failed
from crossberg.results import runfile

ORDERS = {"id": [1, 2, 3], "region": ["north", "south", "east"], "quantity": [10, 20, 30]}
SWAP_QUANTITIES = "UPDATE orders SET quantity = 30 - quantity WHERE id < 3"


@pytest.fixture
def shop(audit_workspace):
    audit_workspace.create_table("orders", ORDERS)
    return audit_workspace


def get_failures(audit_workspace):
    cells = runfile.read(audit_workspace.workspace.directory / "crossberg-audit").cells
    return {cell.reader: failure for cell in cells for failure in cell.failures}


def test_equal_engines_pass_and_progress_is_printed(shop):
    exit_code, output = shop.run_audit("shop.*")
    assert exit_code == 0 and "1 table: 1 with no difference." in output
    assert "[1/1] shop.orders: computing checksums" in output and "Not compared" not in output


def test_values_swapped_between_rows_are_a_difference(shop):
    shop.connections["trino"].database.execute(SWAP_QUANTITIES)
    assert shop.run_audit("shop.orders", "--show-values")[0] == 1
    ((reader, failure),) = get_failures(shop).items()
    assert (reader, failure.probes, failure.blame) == ("trino", ["checksum of whole rows"], "reader")
    assert failure.missing == ["(id: 1, region: 'north', quantity: 10)", "(id: 2, region: 'south', quantity: 20)"]
    assert failure.unexpected == ["(id: 1, region: 'north', quantity: 20)", "(id: 2, region: 'south', quantity: 10)"]
    output = shop.run_audit("shop.orders")[1]
    assert "row 0 of" in output and "row 1 of" in output and "north" not in output


def test_wrong_column_in_one_engine_does_not_hide_swapped_values_in_another(shop):
    shop.connections["trino"].database.execute(SWAP_QUANTITIES)
    shop.connections["presto"].database.execute("UPDATE orders SET region = 'west'")
    shop.run_audit("shop.orders")
    probes = {reader: failure.probes for reader, failure in get_failures(shop).items()}
    assert probes == {"trino": ["checksum of whole rows"], "presto": ["checksum of region"]}


def test_rows_are_compared_on_the_columns_that_an_engine_can_checksum(shop):
    shop.connections["trino"].replacements[r'CAST\(("v\d+") AS TEXT\)'] = (
        r"iif(typeof(\1) = 'text', 'x', CAST(\1 AS TEXT))"
    )
    exit_code, output = shop.run_audit("shop.orders")
    assert exit_code == 0 and "Not compared: checksum of region (the engine's checksum of string values is" in output
    shop.connections["trino"].database.execute(SWAP_QUANTITIES)
    assert shop.run_audit("shop.orders")[0] == 1
    assert get_failures(shop)["trino"].probes == ["checksum of whole rows except region"]
    exit_code, output = shop.run_audit("shop.orders", "--engines", "spark,trino", "--where", "id = 3")
    assert exit_code == 3 and "no two of the engines can compute the checksum of region" in output


def test_swapped_values_are_found_in_a_wide_table(audit_workspace):
    audit_workspace.create_table("wide", {f"c{index}": [index, -1] for index in range(130)})
    audit_workspace.connections["spark"].database.execute("UPDATE wide SET c129 = 128 - c129")
    assert audit_workspace.run_audit("shop.wide")[0] == 1
    assert get_failures(audit_workspace)["spark"].probes == ["checksum of rows from c112 to c129"]


@pytest.mark.parametrize(("checksum_limit", "expected"), [(200_000, "3,000 rows"), (1_000, "at least")])
def test_number_of_wrong_rows_is_stated(audit_workspace, monkeypatch, checksum_limit, expected):
    monkeypatch.setattr(row_differences, "MAX_FETCHED_CHECKSUMS", checksum_limit)
    audit_workspace.create_table("visits", {"id": list(range(5000)), "region": ["north"] * 5000})
    audit_workspace.connections["presto"].database.execute("UPDATE visits SET region = NULL WHERE id < 3000")
    assert audit_workspace.run_audit("shop.visits", "--show-values")[0] == 1
    failure = get_failures(audit_workspace)["presto"]
    assert f"it does not return {expected}" in failure.message and len(failure.missing) == 3


@pytest.mark.parametrize(
    ("null_counts", "pattern", "expected_blame"),
    [
        ({3: 0}, '(?<=WHERE )"location.lat" IS NULL', "writer"),
        ({}, '(?<=WHERE )"location.lat" IS NULL', "reader"),
        ({3: 0}, '"location.lat" IS NULL', "reader"),  # wrong without pushdown too
    ],
)
def test_writer_is_blamed_if_the_null_count_explains_the_missing_rows(
    audit_workspace, null_counts, pattern, expected_blame
):
    audit_workspace.create_table("places", {"id": [1, 2], "location": [{"lat": 40}, None]}, null_counts)
    audit_workspace.connections["spark"].replacements[pattern] = "0"
    assert audit_workspace.run_audit("shop.places")[0] == 1
    failure = get_failures(audit_workspace)["spark"]
    assert failure.blame == expected_blame
    assert ("NULL count of location.lat is 0" in failure.message) == (expected_blame == "writer")


@pytest.mark.parametrize(
    ("arguments", "expected_reason"),
    [
        (["--where", "id > 100"], "no row was compared: none has id > 100"),
        (["--where", "quantity = 15"], "no row was compared: none has quantity = 15"),
        (["--where", "id > 100", "--query", "SELECT count(*) AS n FROM {table}"], "no row was compared"),
        (["--engines", "trino"], "no checksum was compared: that needs two engines"),
        (["--query", "SELECT id, quantity / 7.0 AS ratio FROM {table}"], "not compared: ratio is double in spark"),
        (["--max-bytes", "100"], "no row was read"),
        (["other.*"], "no Iceberg table matches"),
    ],
)
def test_anything_not_compared_is_named_and_exits_3(shop, arguments, expected_reason):
    shop.connections["spark"].column_types["ratio"] = "double"
    exit_code, output = shop.run_audit("shop.orders", *arguments)
    assert exit_code == 3 and expected_reason in output and "1 not audited in full" in output


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code"),
    [
        (["shop.orders", "--where", "missing = 1"], 2),
        (["shop.orders", "--where", ""], 2),
        (["shop.orders", "--query", ""], 2),
        (["shop.orders", "--findings", "missing.toml"], 2),
        (["shop.orders", "--engines", "trino,duckdb"], 2),
        (["shop.oders"], 3),
    ],
)
def test_invalid_input_leaves_the_output_directory_unchanged(shop, arguments, expected_exit_code):
    def read_output():
        return {
            name: (shop.workspace.directory / "crossberg-audit" / name).read_bytes()
            for name in ("run.jsonl", "report.html")
        }

    assert shop.run_audit("shop.orders")[0] == 0
    before = read_output()
    assert shop.run_audit(*arguments)[0] == expected_exit_code
    assert read_output() == before


def fail_server_once(shop, monkeypatch, engine_name):
    """Make the engine's server exit at its first query, and stay down until the stack is restarted."""
    connection = shop.connections[engine_name]
    execute_command = connection.execute_command

    def execute_on_first_stack(command):
        if len(shop.log_directories) > 1:
            return execute_command(command)
        shop.failed_servers[engine_name] = "exited with status 137"
        return Failed("infrastructure", "connection refused")

    monkeypatch.setattr(connection, "execute_command", execute_on_first_stack)


def test_table_in_an_external_catalog_is_audited_again_on_a_new_stack(shop, monkeypatch):
    shop.stack_overrides["catalog_config"] = shop.catalog_config
    fail_server_once(shop, monkeypatch, "trino")
    exit_code, output = shop.run_audit("shop.orders")
    assert (exit_code, len(shop.log_directories)) == (0, 2) and "trino exited with status 137" in output
    cells = runfile.read(shop.workspace.directory / "crossberg-audit").cells
    assert [cell.reader for cell in cells] == [None, "spark", "trino", "presto"]


@pytest.mark.parametrize("uses_compose", [False, True])
def test_stack_that_holds_the_tables_is_not_restarted(shop, monkeypatch, uses_compose):
    if uses_compose:
        shop.workspace.write_file("compose.yaml", "services: {}")
        shop.stack_overrides.update(
            catalog_config=shop.catalog_config, compose=shop.workspace.directory / "compose.yaml"
        )
    fail_server_once(shop, monkeypatch, "trino")
    assert (shop.run_audit("shop.orders")[0], len(shop.log_directories)) == (3, 1)
    assert get_failures(shop)["trino"].verdict == "unknown"


def test_logs_are_kept_only_with_show_values(shop):
    shop.run_audit("shop.orders")
    shop.run_audit("shop.orders", "--show-values")
    temporary_directory, kept_directory = shop.log_directories
    assert not temporary_directory.exists() and "crossberg-audit" not in temporary_directory.parts
    assert kept_directory.parts[-2:] == ("crossberg-audit", "logs")


@pytest.mark.parametrize("is_sensitive", [False, True])
def test_sensitive_inspector_error_is_shown_only_with_show_values(shop, monkeypatch, is_sensitive):
    def raise_unreadable(*_):
        raise UnreadableError("corrupt page", is_sensitive=is_sensitive)

    monkeypatch.setattr(row_sources, "scan_rows", raise_unreadable)
    shop.connections["presto"].database.execute("UPDATE orders SET region = 'west'")
    assert ("corrupt page" in shop.run_audit("shop.orders")[1]) == (not is_sensitive)
    assert get_failures(shop)[None].blame == "undetermined"
    assert "corrupt page" in shop.run_audit("shop.orders", "--show-values")[1]


@pytest.mark.parametrize(("is_restricted", "expected_verdict"), [(True, "blocked"), (False, "unknown")])
def test_denied_float_function_only_skips_the_column(audit_workspace, monkeypatch, is_restricted, expected_verdict):
    audit_workspace.create_table("readings", {"id": [1], "value": [1.5]})
    connection = audit_workspace.connections["spark"]
    execute_command = connection.execute_command
    connection.dialect.DIGESTS = replace(
        connection.dialect.DIGESTS, double="denied({})", has_restricted_float_functions=is_restricted
    )
    denial = Failed("infrastructure", "permission denied")
    monkeypatch.setattr(connection, "execute_command", lambda c: denial if "denied(" in c.text else execute_command(c))
    audit_workspace.run_audit("shop.readings")
    cell = next(
        cell
        for cell in runfile.read(audit_workspace.workspace.directory / "crossberg-audit").cells
        if cell.reader == "spark"
    )
    verdicts = {outcome.probe: outcome.verdict for outcome in cell.outcomes}
    assert (verdicts["checksum of id"], verdicts["checksum of value"]) == ("pass", expected_verdict)


def test_twin_is_written_without_table_values(shop):
    output = shop.run_audit("shop.orders", "--twin")[1]
    assert "north" not in (shop.workspace.directory / "crossberg-audit/twins/shop-orders.py").read_text()
    assert "Its twin is" in output


def test_types_are_calibrated_together_and_each_value_is_checksummed_once(shop, monkeypatch):
    connection, statements = shop.connections["trino"], []
    execute_command = connection.execute_command

    def record_command(command):
        statements.append(command.text)
        return execute_command(command)

    monkeypatch.setattr(connection, "execute_command", record_command)
    assert shop.run_audit("shop.orders")[0] == 0
    calibration, scan = (statement for statement in statements if "crc32" in statement)
    assert "VALUES" in calibration and scan.count('CAST("region" AS TEXT)') == 1


@pytest.mark.parametrize("replacement", ["1 + count(*) AS c", "missing_column"])
def test_filter_that_is_wrong_or_fails_only_in_a_batch_runs_alone(shop, replacement):
    shop.connections["trino"].replacements[r"count\(\*\) AS c"] = replacement
    assert shop.run_audit("shop.orders")[0] == 0
    cells = runfile.read(shop.workspace.directory / "crossberg-audit").cells
    assert len({len(cell.outcomes) for cell in cells if cell.reader}) == 1
