"""Generate a random action for a table's current state. The model rejects an action that is still invalid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from crossberg.explore.value_generator import (
    COLUMN_NAMES,
    choose_value_group,
    generate_condition,
    generate_field,
    generate_value,
    is_comparable,
)
from crossberg.model.state import TableState
from crossberg.model.transforms import SOURCE_TYPES
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS, PartitionField, SortField
from crossberg.plan.parser import parse_type
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.reads import Point
from crossberg.plan.steps import MAIN_TABLE, Action
from crossberg.plan.types import (
    FLOATING,
    INT,
    Field,
    InvalidPlanError,
    Path,
    Primitive,
    Row,
    Struct,
    find_field,
    get_children,
    get_type_name,
    walk_addressable_fields,
    walk_fields,
)
from crossberg.plan.values import get_value_at

_PROMOTIONS = {
    "int": ["long"],
    "float": ["double"],
    "decimal(4,0)": ["decimal(9,0)", "decimal(19,0)"],
    "decimal(9,2)": ["decimal(12,2)", "decimal(20,2)"],
    "decimal(18,6)": ["decimal(19,6)"],
}
_MERGE_ON_READ = tuple((f"write.{change}.mode", "merge-on-read") for change in ("delete", "update", "merge"))
_PROPERTIES = (
    _MERGE_ON_READ,
    (("write.metadata.metrics.default", "truncate(1)"),),
    (("write.metadata.metrics.default", "counts"),),
    (("write.metadata.metrics.default", "full"),),
    (("write.distribution-mode", "none"),),
    (("write.metadata.compression-codec", "gzip"),),
    (("commit.manifest.min-count-to-merge", "2"),),
)
_TASKS: tuple[steps.Task, ...] = (
    *("compact", "compact", "compact", "rewrite-manifests", "rewrite-deletes"),
    *("expire-snapshots", "remove-orphans", "analyze"),
)


@dataclass
class ActionGenerator:
    """Keeps an id as the first column, since MERGE matches on it and probes identify rows by it."""

    rng: Random
    table: TableState = field(init=False)
    _last_id: int = 0
    _value_groups: dict[str, str] = field(default_factory=dict)  # of edge values, by type

    def generate_create(self, versions: tuple[int, ...]) -> steps.Create:
        rng, version = self.rng, self.rng.choice(versions)
        columns = [
            generate_field(rng, name, version) for name in dict.fromkeys(rng.sample(COLUMN_NAMES, rng.randint(1, 4)))
        ]
        self.table = TableState(MAIN_TABLE, Struct((Field("id", INT), *columns)))
        for _ in range(rng.choice((0, 0, 1, 1, 1, 2))):
            self.table = replace(self.table, spec=(*self.table.spec, self._generate_partition_field()))
        order = self._generate_order() if rng.random() < 0.1 else ()
        properties = _MERGE_ON_READ if version > 1 and rng.random() < 0.4 else ()
        format_ = rng.choice(("parquet", "parquet", *ALL_FORMATS, "orc"))
        return steps.Create(self.table.schema, format_, version, self.table.spec, order, properties)

    def generate_change(self) -> Action:
        weights: dict[Callable[[], Action], float] = {
            self._generate_delete: 5,
            self._generate_update: 3,
            self._generate_merge: 3,
            self._generate_overwrite: 2,
            self._generate_equality_delete: 2,
            self._generate_insert_from: 0.5,
            steps.Truncate: 0.3,
            self._generate_add_column: 4,
            self._generate_drop_column: 3,
            self._generate_rename_column: 3,
            self._generate_move_column: 2,
            self._generate_widen: 5,
            self._generate_make_optional: 3,
            self._generate_set_default: 1,
            self._generate_comment: 0.3,
            self._generate_change_spec: 6,
            self._generate_table_change: 3,
            self._generate_create_ref: 5,
            self._generate_branch_action: 40,  # a table seldom has a branch
            self._generate_rollback: 2,
            self._generate_maintain: 6,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0]()

    def generate_insert(self) -> steps.Insert:
        schema = self.table.schema
        if self.rng.random() < 0.12 and len(schema.fields) > 1:
            omitted = self._choose_one([f for f in schema.fields[1:] if not f.required])
            columns = Struct(tuple(f for f in schema.fields if f != omitted))
            return steps.Insert(self._generate_rows(columns), named=True)
        branch = self.rng.choice([None, *(point.name for point in self._get_live_points("branch") * 2)])
        return steps.Insert(self._generate_rows(schema), branch=branch)

    # Helpers

    def _choose_one[T](self, options: list[T]) -> T:
        if not options:
            raise InvalidPlanError("The table has no column, row or ref that the action applies to")
        return self.rng.choice(options)

    def _generate_value(self, column: Field, null_probability: float = 0.15) -> object:
        return generate_value(
            self.rng,
            column,
            self._value_groups.setdefault(get_type_name(column.type), choose_value_group(self.rng)),
            null_probability,
        )

    def _generate_rows(self, columns: Struct, ids: tuple[int, ...] = ()) -> steps.Rows:
        new_ids = range(self._last_id + 1, self._last_id + 1 + self.rng.randint(1, 4))
        self._last_id = new_ids[-1]
        return steps.Rows(
            columns, tuple((id_, *map(self._generate_value, columns.fields[1:])) for id_ in (*ids, *new_ids))
        )

    def _get_comparable_fields(self) -> list[tuple[Path, Field]]:
        return [(path, f) for path, f in walk_addressable_fields(self.table.schema) if is_comparable(f)]

    def _get_alterable_fields(self) -> list[tuple[Path, Field]]:
        """Return the fields that a statement can alter, which excludes map keys."""
        return [(path, f) for path, f in walk_fields(self.table.schema) if "key" not in path]

    def _get_named_fields(self) -> list[tuple[Path, Field]]:
        return [(path, f) for path, f in self._get_alterable_fields()[1:] if path[-1] not in {"element", "value"}]

    def _generate_where(self, rows: tuple[Row, ...] = ()) -> Predicate:
        rows = rows or (self._choose_one(list(self.table.get_rows())), *self.table.get_rows())
        sources = [(f.sources[0], find_field(self.table.schema, f.sources[0])) for f in self.table.spec]
        chosen = self.rng.choices(self._get_comparable_fields() + sources, k=self.rng.choice((1, 1, 1, 2)))
        return tuple(
            generate_condition(self.rng, p, f, [get_value_at(row, self.table.schema, p) for row in rows])
            for p, f in chosen
        )

    def _generate_partition_field(self) -> PartitionField:
        """Use each source only once, since Iceberg rejects a redundant second field of one source."""
        unused = [
            (p, f) for p, f in self._get_comparable_fields() if all(p not in used.sources for used in self.table.spec)
        ]
        path, column = self._choose_one(unused + unused[1:])
        transform = self._choose_one(
            [name for name, types in SOURCE_TYPES.items() if get_type_name(column.type) in types]
        )
        return PartitionField(
            transform, (path,), self.rng.choice((2, 3, 10)) if transform in {"bucket", "truncate"} else None
        )

    def _generate_order(self) -> tuple[SortField, ...]:
        return (SortField(self._choose_one(self._get_comparable_fields())[0], self.rng.random() < 0.4),)

    def _get_live_points(self, *kinds: str) -> list[Point]:
        live = (
            point for point, commit_number in self.table.points.items() if not self.table.commits[commit_number].expired
        )
        return [point for point in live if point.kind in kinds and point.name != "main"]

    # Rows

    def _generate_delete(self) -> Action:
        return steps.Delete(self._generate_where())

    def _generate_update(self) -> Action:
        column = self._choose_one(list(self.table.schema.fields[1:]))
        return steps.Update(steps.Rows(Struct((column,)), ((self._generate_value(column),),)), self._generate_where())

    def _generate_merge(self) -> Action:
        matched = self._choose_one(list(self.table.get_rows()))[0]
        return steps.Merge(
            self._generate_rows(self.table.schema, (matched,)), self.rng.choice(("update", "update", "delete"))
        )

    def _generate_overwrite(self) -> Action:
        table, values = self.table, self._generate_rows(self.table.schema)
        if any(commit.spec != table.spec for commit in table.commits.values()) or not table.spec:
            return steps.Overwrite(values)  # the partitions of an earlier spec are not those of the new rows
        first = table.spec[0]
        if first.transform != "identity" or len(first.sources[0]) > 1 or self.rng.random() < 0.5:
            return steps.Overwrite(values, dynamic=True)
        row, column = values.rows[0], find_field(table.schema, first.sources[0])
        value = self._choose_one([v for v in [get_value_at(row, table.schema, first.sources[0])] if v is not None])
        return steps.Overwrite(replace(values, rows=(row,)), (Condition((column.name,), column.type, "=", (value,)),))

    def _generate_equality_delete(self) -> Action:
        """Avoid floating-point columns, on which the spec does not allow an equality delete."""
        path, column = self._choose_one(
            [(p, f) for p, f in self._get_comparable_fields() if len(p) == 1 and get_type_name(f.type) not in FLOATING]
        )
        row = self._choose_one(list(self.table.get_rows()))
        return steps.EqualityDelete(steps.Rows(Struct((column,)), ((get_value_at(row, self.table.schema, path),),)))

    def _generate_insert_from(self) -> Action:
        return steps.InsertFrom(MAIN_TABLE, self._generate_where())

    # Schema

    def _generate_add_column(self) -> Action:
        parent = self.rng.choice(
            [(), (), *(path for path, f in self._get_alterable_fields() if isinstance(f.type, Struct))]
        )
        name = self.rng.choice("xyzw" if parent else COLUMN_NAMES)
        column = replace(generate_field(self.rng, name, self.table.version, len(parent)), required=False)
        if self.table.version == 3 and not parent and is_comparable(column) and self.rng.random() < 0.5:
            default = self._generate_value(column, 0)
            column = replace(column, default=default, initial=default)
        return steps.AddColumn(parent, column)

    def _generate_drop_column(self) -> Action:
        return steps.DropColumn(self._choose_one(self._get_named_fields())[0])

    def _generate_rename_column(self) -> Action:
        path, _ = self._choose_one(self._get_named_fields())
        return steps.RenameColumn(
            path, self._choose_one([n for n in ("xyzw" if path[1:] else COLUMN_NAMES) if n != path[-1]])
        )

    def _generate_move_column(self) -> Action:
        path, _ = self._choose_one(self._get_named_fields())
        siblings = get_children(find_field(self.table.schema, path[:-1]).type if path[1:] else self.table.schema)
        names = [None] * (len(path) > 1) + [f.name for f in siblings]
        index = names.index(path[-1])
        return steps.MoveColumn(path, self._choose_one(names[: index - 1] + names[index + 1 :]))

    def _generate_widen(self) -> Action:
        path, column = self._choose_one([(p, f) for p, f in self._get_alterable_fields() if str(f.type) in _PROMOTIONS])
        return steps.Widen(path, parse_type(self.rng.choice(_PROMOTIONS[str(column.type)])))

    def _generate_make_optional(self) -> Action:
        return steps.MakeOptional(self._choose_one([path for path, f in self._get_named_fields() if f.required]))

    def _generate_set_default(self) -> Action:
        column = self._choose_one(
            [f for f in self.table.schema.fields[1:] if isinstance(f.type, Primitive) and is_comparable(f)]
        )
        return steps.SetDefault((column.name,), self._generate_value(column, 0))

    def _generate_comment(self) -> Action:
        return steps.CommentColumn((self.rng.choice(self.table.schema.names),), "it's é")

    # Table settings and history

    def _generate_change_spec(self) -> Action:
        drop = self.rng.choice([None, *self.table.spec])
        return steps.ChangeSpec(drop, self._generate_partition_field() if not drop or self.rng.random() < 0.5 else None)

    def _generate_table_change(self) -> Action:
        table = self.table
        properties = _PROPERTIES[table.version == 1 :]
        return self.rng.choice(
            (
                steps.SetFormat(self._choose_one([name for name in ALL_FORMATS if name != table.format])),
                steps.Upgrade(table.version + 1),
                steps.SetOrder(self._generate_order()),
                steps.SetProperties(self.rng.choice(properties)),
                steps.RenameTable(f"{table.name}r"),
            )
        )

    def _generate_create_ref(self) -> Action:
        ref_kind = self.rng.choice(("tag", "branch", "branch"))
        ref = (
            Point("tag", f"tag{len(self.table.points)}")
            if ref_kind == "tag"
            else Point("branch", f"b{len(self.table.points)}")
        )
        return steps.CreateRef(ref, self._choose_one(self._get_live_points("snapshot")[-2:]))

    def _generate_branch_action(self) -> Action:
        branch = self._choose_one(self._get_live_points("branch"))
        rows = (self._choose_one(list(self.table.get_rows(branch))), *self.table.get_rows(branch))
        options: list[Action] = [
            steps.Insert(self._generate_rows(self.table.schema), branch=branch.name),
            steps.Delete(self._generate_where(rows), branch.name),
            steps.DropRef(branch),
            steps.FastForward(branch.name),
        ]
        return self.rng.choices(options, (1, 1, 1, 3))[0]

    def _generate_rollback(self) -> Action:
        return steps.Rollback(self._choose_one(self._get_live_points("snapshot")))

    def _generate_maintain(self) -> Action:
        return steps.Maintain(self.rng.choice(_TASKS))
