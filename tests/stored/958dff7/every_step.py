"""Every kind of step, read and type, so that the digest of these plans covers all of them."""

from crossberg import LIBRARY, col, scenario


@scenario("stored/definitions", feature="schema-evolution", versions=[3], zone="Asia/Kolkata")
def change_definitions(t):
    t.create(
        "id int not null, small int, day date, s struct<a: decimal(9,2)>, l list<uuid>, m map<string, binary>",
        partition="month(day), bucket(4, id)",
        order="id desc",
        properties={"team": "sales"},
        comment="orders",
        defaults={"small": 7},
    )
    t.insert((1, 2, "2020-01-01", ("1.50",), ["f79c3e09-677c-4bbd-a479-3f349cb785e7"], {"k": b"\x00"}))
    t.add_column("s.b timestamptz")
    t.rename_column("s.b", "c")
    t.move_column("day", after="id")
    t.widen("small", "long")
    t.make_optional("id")
    t.set_default("small", 8)
    t.comment_column("small", "it's small")
    t.drop_column("m")
    t.add_partition_field("truncate(10, small)")
    t.drop_partition_field("bucket(4, id)")
    t.set_order("day")
    t.set_format("orc")
    t.set_properties({"team": "finance"})
    t.rename("renamed")
    t.row_ids((1, 0))
    t.check()


@scenario("stored/rows", feature="write-merge-update-delete")
def change_rows(t):
    source = t.other("source")
    with t.given():
        source.create("id int, region string, at timestamp, size float")
        source.insert((1, "east", "1969-12-31 23:59:59.000001", float("nan")), (2, None, None, -0.0))
    t.create("id int, region string, at timestamp, size float", partition="region", by=LIBRARY)
    t.insert_from(source, col("id") > 0)
    t.insert((3,), columns=["id"], by="trino")
    t.overwrite((4, "east", None, 1.5), where=col("region") == "east")
    t.overwrite((5, "west", None, 2.5), dynamic=True)
    t.update({"size": 0}, col("id").is_in(4, 5))
    t.merge((6, "west", None, None))
    t.delete((col("id") > 5) & col("at").is_null())
    t.prove("delete-files", False)
    t.select("region, id")
    t.filter(col("region").starts_with("e"))
    t.aggregate("id")
    t.join(source, "id")
    t.metadata("snapshots")
    t.query("total", "SELECT count(*) FROM {t}", columns="total long", rows=[(4,)])
    t.check()


@scenario("stored/snapshots", feature="time-travel", versions=[1])
def change_snapshots(t):
    t.create("id int, amount long")
    t.upgrade(2)
    t.insert((1, 10), (2, 20))
    first = t.snapshot()
    t.tag("old", at=first)
    side = t.branch("side")
    t.insert((3, 30), branch=side)
    t.fast_forward(side)
    t.drop_ref(side)
    t.equality_delete((20,), columns=["amount"])
    t.rollback(first)
    t.check(first)
    t.plant_orphan()
    t.maintain("remove-orphans")
    with t.parallel():
        t.insert((4, 40))
        t.insert((5, 50))
    with t.rejects():
        t.insert((2**31, 1), types="id long, amount long")
    with t.session("analyst"), t.spelled("DELETE FROM {t}"):
        t.truncate()
    t.sql("INSERT INTO {t} VALUES (6, 60)")
    t.expect((6, 60))
    t.other("view").create_view(t)
    t.other("copy").register(t)
    t.other("view").drop()
    t.check()
