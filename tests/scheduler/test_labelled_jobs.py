from types import SimpleNamespace

from crossberg.components.instance import Instance
from crossberg.plan import steps
from crossberg.scheduler import create_jobs

WRITES = tuple(steps.Step(steps.Truncate(), by=engine) for engine in ("spark", "trino"))
VARIANT = SimpleNamespace(id="sql/gate", plan=steps.Plan((*WRITES, steps.Step(steps.Check())), labelled=True))


def list_writers(*names, writers=()):
    instances = [Instance(name, name.partition("-")[0], {}) for name in names]
    return [(job.writer, *job.other_writers) for job in create_jobs([VARIANT], instances, writers)]


def test_one_job_has_write_cell_for_each_writing_engine():
    (job,) = create_jobs([VARIANT], [Instance(name, name, {}) for name in ("spark", "trino", "hive")])
    assert [cell_id.removeprefix("sql/gate:") for cell_id in job.cell_ids] == [
        *("spark", "trino"),
        *("trino:spark", "trino:trino", "trino:hive"),
    ]


def test_each_instance_writes_in_exactly_one_job():
    assert list_writers("spark-old", "spark-new", "trino") == [("spark-old", "trino"), ("spark-new",)]


def test_job_is_selected_by_any_of_its_writers():
    assert list_writers("spark", "trino", "hive", writers=["spark"]) == [("trino", "spark")]
    assert list_writers("spark", "trino", "hive", writers=["hive"]) == []


def test_plan_without_its_engines_still_has_job():
    assert list_writers("hive", "presto") == [("hive",)]
