import pytest

from crossberg.report.claims.feature_support import build_matrix


def get_levels(results):
    return {tuple(slot): support.level for slot, support in build_matrix(results).slots.items()}


@pytest.mark.parametrize(
    ("verdicts", "level"),
    [
        (["pass", "pass"], "full"),
        (["pass", "blocked"], "full"),
        (["pass", "refused"], "partial"),
        (["pass", "error"], "partial"),
        (["refused", "error", "blocked"], "unsupported"),
        (["pass", "wrong", "refused"], "wrong data"),
        (["blocked", "unknown"], "not run"),
    ],
)
def test_verdicts_aggregate_to_support_level(factory, verdicts, level):
    cells = [
        factory.create_cell(f"s/{n}:spark:hive", factory.create_outcome("scan", verdict))
        for n, verdict in enumerate(verdicts)
    ]
    assert get_levels(factory.create_results(*cells)) == {("read-support", "hive", "read"): level}


def test_workaround_is_not_full_support(factory):
    results = factory.create_results(factory.create_cell("s/a:spark:hive", workaround="turn off vectorization"))
    assert get_levels(results) == {("read-support", "hive", "read"): "needs a workaround"}


def test_passing_scan_with_failing_filter_is_partial_support(factory):
    cell = factory.create_cell(
        "s/a:spark:hive", factory.create_outcome("scan"), factory.create_outcome("filter", "error")
    )
    assert get_levels(factory.create_results(cell)) == {("read-support", "hive", "read"): "partial"}


@pytest.mark.parametrize(("kind", "passing"), [("scan", "schema"), ("metadata", "scan"), ("query", "scan")])
def test_passing_secondary_probe_does_not_make_refusal_partial(factory, kind, passing):
    cell = factory.create_cell(
        "s/a:spark:hive", factory.create_outcome(passing), factory.create_outcome(kind, "refused")
    )
    assert get_levels(factory.create_results(cell)) == {("read-support", "hive", "read"): "unsupported"}


@pytest.mark.parametrize(("kind", "verdict"), [("filter", "unknown"), ("scan", "blocked")])
def test_interrupted_cell_counts_as_not_run(factory, kind, verdict):
    cell = factory.create_cell(
        "s/a:spark:hive", factory.create_outcome("scan"), factory.create_outcome(kind, verdict, probe="later")
    )
    assert get_levels(factory.create_results(cell)) == {("read-support", "hive", "read"): "not run"}


def test_history_counts_only_towards_time_travel(factory):
    history = factory.create_outcome("history", "wrong", probe="tag v1 scan")
    cell = factory.create_cell("s/a:spark:presto", factory.create_outcome("scan"), history, feature="schema-evolution")
    assert get_levels(factory.create_results(cell)) == {
        ("schema-evolution", "presto", "read"): "full",
        ("time-travel", "presto", "read"): "wrong data",
    }


def test_current_scan_does_not_count_as_time_travel(factory):
    rollback = factory.create_cell("s/a:spark:hive", factory.create_outcome("scan"), feature="time-travel")
    by_id = factory.create_cell(
        "s/b:spark:hive",
        factory.create_outcome("scan"),
        factory.create_outcome("history", "refused"),
        feature="time-travel",
    )
    assert get_levels(factory.create_results(rollback, by_id)) == {("time-travel", "hive", "read"): "unsupported"}


@pytest.mark.parametrize(
    ("cell", "finding_engine", "blame", "expected_slot"),
    [
        ("s/a:trino:hive", None, "writer", ("trino", "write")),
        ("s/a:trino:hive", None, "reader", ("hive", "read")),
        ("s/a:trino:hive", None, "undetermined", ("hive", "read")),
        ("s/a:trino:hive", "trino", "reader", ("trino", "write")),
        ("s/a:trino:hive", "hive", "writer", ("hive", "read")),
        ("s/a:trino:trino", "trino", "writer", ("trino", "write")),
        ("s/a:trino:trino", "trino", "reader", ("trino", "read")),
        ("s/a:trino:hive", "spark", "writer", ("spark", "write")),  # Spark ran the set-up
        ("s/a:trino:hive", "metastore", None, ("hive", "read")),
        ("s/a:trino", "spark", "writer", ("spark", "write")),
    ],
)
def test_fault_is_attributed_to_one_engine(factory, cell, finding_engine, blame, expected_slot):
    fault = factory.create_outcome("scan", "wrong", finding=finding_engine and "f", blame=blame)
    results = factory.create_results(
        factory.create_cell(cell, fault), findings=[factory.create_finding("f", finding_engine or "none")]
    )
    assert [slot[1:] for slot, level in get_levels(results).items() if level != "not run"] == [expected_slot]


def test_write_that_another_engine_cannot_read_is_partial(factory):
    unreadable = factory.create_cell("s/a:trino:hive", factory.create_outcome("scan", "error", blame="writer"))
    for cells in ([factory.create_cell("s/a:trino"), unreadable], [unreadable, factory.create_cell("s/a:trino")]):
        assert get_levels(factory.create_results(*cells))["read-support", "trino", "write"] == "partial"


def test_stack_limit_counts_as_not_run(factory):
    cell = factory.create_cell(
        "s/a:spark:hive", factory.create_outcome("scan"), factory.create_outcome("aggregate", "error", finding="no-tez")
    )
    results = factory.create_results(
        cell, findings=[factory.create_finding("no-tez", "hive", "error", "limit of our stack")]
    )
    assert get_levels(results) == {("read-support", "hive", "read"): "not run"}
