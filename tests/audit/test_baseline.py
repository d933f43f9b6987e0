"""`crossberg audit --baseline`."""

import shutil

import pytest

ORDERS = {"id": [1, 2, 3], "region": ["north", "south", "east"], "quantity": [10, 20, 30]}


@pytest.fixture
def shop(audit_workspace):
    """A table in which presto misreads `region`, and its audit in the directory `good`."""
    audit_workspace.create_table("orders", ORDERS)
    audit_workspace.connections["presto"].database.execute("UPDATE orders SET region = 'west'")
    assert audit_workspace.run_audit("shop.orders", "--out", "good")[0] == 1
    return audit_workspace


def replace_orders(shop, columns):
    shutil.rmtree(shop.workspace.directory / "warehouse/shop/orders")
    for connection in shop.connections.values():
        connection.database.execute("DROP TABLE orders")
    shop.create_table("orders", columns)


def test_same_difference_is_expected_and_still_shown(shop):
    exit_code, output = shop.run_audit("shop.orders", "--baseline", "good")
    assert exit_code == 0 and "wrong, as in the baseline: its values differ" in output
    assert "1 table: 1 with differences or errors as in the baseline." in output


@pytest.mark.parametrize("engine", ["presto", "trino"])
def test_new_difference_fails_beside_an_expected_one(shop, engine):
    shop.connections[engine].database.execute("UPDATE orders SET quantity = 0")
    exit_code, output = shop.run_audit("shop.orders", "--baseline", "good")
    assert exit_code == 1 and "wrong: its values differ" in output and "new since the baseline" in output


def test_engine_that_no_longer_opens_the_table_is_a_regression(shop):
    shop.connections["presto"].database.execute("DROP TABLE orders")
    assert shop.run_audit("shop.orders", "--baseline", "good")[0] == 1


def test_error_in_an_added_column_is_a_regression(shop):
    replace_orders(shop, ORDERS | {"note": ["a", "b", "c"]})
    shop.connections["presto"].database.execute("UPDATE orders SET region = 'west'")
    assert shop.run_audit("shop.orders", "--baseline", "good")[0] == 0
    shop.connections["presto"].replacements['CAST\\("note" AS TEXT\\)'] = "missing_column"
    assert shop.run_audit("shop.orders", "--baseline", "good")[0] == 1


def test_fix_and_dropped_column_are_not_regressions(shop):
    replace_orders(shop, {"id": [7], "region": ["north"]})
    exit_code, output = shop.run_audit("shop.orders", "--baseline", "good", "--show-values")
    assert exit_code == 0 and "1 with no difference" in output


def test_wrong_filter_is_identified_by_column_and_operator(audit_workspace):
    shop, replacements = audit_workspace, audit_workspace.connections["trino"].replacements
    shop.create_table("orders", ORDERS)
    replacements['(?<=WHERE )"quantity" >= \\d+'] = "0"
    assert shop.run_audit("shop.orders", "--out", "good", "--show-values")[0] == 1
    replace_orders(shop, {"added": [1, 2], "id": [8, 9], "region": ["a", "b"], "quantity": [70, 90]})
    exit_code, output = shop.run_audit("shop.orders", "--baseline", "good", "--show-values")
    assert exit_code == 0 and "quantity >= 90" in output
    replacements['(?<=WHERE )"quantity" = \\d+'] = "0"
    assert shop.run_audit("shop.orders", "--baseline", "good", "--show-values")[0] == 1


def test_difference_in_a_table_that_the_baseline_lacks_fails(shop):
    shop.create_table("items", ORDERS)
    shop.connections["presto"].database.execute("UPDATE items SET region = 'west'")
    assert shop.run_audit("shop.*", "--baseline", "good")[0] == 1


def test_baseline_of_other_tables_compares_nothing(shop):
    shop.create_table("items", ORDERS)
    exit_code, output = shop.run_audit("shop.items", "--baseline", "good")
    assert exit_code == 3 and "compared nothing" in output and "in the baseline, but not in this audit" in output


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ("good", "would overwrite --baseline"),
        ("good/run.jsonl", "would overwrite --baseline"),
        ("missing", "cannot read"),
    ],
)
def test_invalid_baseline_leaves_the_output_directory_unchanged(shop, baseline, message):
    before = shop.workspace.read_tree("good")
    exit_code, output = shop.run_audit("shop.orders", "--baseline", baseline, "--out", "good")
    assert (exit_code, message in output, shop.workspace.read_tree("good")) == (2, True, before)
