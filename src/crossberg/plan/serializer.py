"""Serialize plans, schemas and types to stable text.

Stored digests and the choice of derived filters are computed from this text, so it must not change when a class or
field is renamed.
"""

from collections.abc import Mapping
from dataclasses import is_dataclass

from crossberg.plan import layout, predicates, reads, steps, template, types


def _keep_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# Class -> (stored name, {stored field name: attribute name}). Never change a stored name.
STORED_NAMES: Mapping[type, tuple[str, Mapping[str, str]]] = {
    types.Primitive: ("Primitive", {"name": "name", "args": "args"}),
    types.Field: (
        "Field",
        {
            "name": "name",
            "type": "type",
            "required": "required",
            "doc": "doc",
            "default": "default",
            "initial": "initial",
            "id": "id",
        },
    ),
    types.Struct: ("Struct", {"fields": "fields"}),
    types.ListOf: ("ListOf", {"element": "element"}),
    types.MapOf: ("MapOf", {"key": "key", "value": "value"}),
    layout.PartitionField: ("PartitionField", {"transform": "transform", "sources": "sources", "width": "width"}),
    layout.SortField: ("SortField", {"path": "path", "descending": "descending"}),
    predicates.Condition: ("Condition", {"path": "path", "type": "type", "operator": "operator", "values": "values"}),
    reads.Point: ("Point", {"kind": "kind", "name": "name"}),
    reads.Source: ("Source", {"table": "table", "at": "at"}),
    reads.Select: ("Select", {"source": "source", "paths": "paths", "where": "where"}),
    reads.Aggregate: ("Aggregate", {"source": "source", "paths": "paths"}),
    reads.Join: ("Join", {"source": "source", "other": "other", "on": "on"}),
    reads.Metadata: ("Metadata", {"source": "source", "table": "table"}),
    reads.Lineage: ("Lineage", {"source": "source", "rows": "rows"}),
    reads.Query: (
        "Query",
        {
            "source": "source",
            "name": "name",
            "text": "text",
            "interface": "interface",
            "columns": "columns",
            "rows": "rows",
            "among": "among",
        },
    ),
    reads.ReferenceQuery: ("ReferenceQuery", _keep_names("source", "name", "text", "expected_rows", "engines")),
    template.Template: ("Template", _keep_names("parts")),
    template.TableSlot: ("TableSlot", _keep_names("source", "clause", "metadata_table")),
    template.NameSlot: ("NameSlot", _keep_names("table")),
    template.Placeholder: ("Placeholder", _keep_names("name")),
    reads.LiteralFilter: ("LiteralFilter", {"condition": "condition", "values": "values"}),
    reads.LiteralExtremes: ("LiteralExtremes", {"type": "type", "orderings": "orderings"}),
    steps.Rows: ("Rows", {"columns": "columns", "rows": "rows"}),
    steps.Create: (
        "Create",
        {
            "schema": "schema",
            "format": "format",
            "version": "version",
            "spec": "spec",
            "order": "order",
            "properties": "properties",
            "comment": "comment",
            "located": "located",
            "replace": "replace",
            "select_from": "select_from",
            "plain": "plain",
        },
    ),
    steps.CreateView: ("CreateView", {"of": "of"}),
    steps.Register: ("Register", {"of": "of"}),
    steps.RenameTable: ("RenameTable", {"name": "name"}),
    steps.DropTable: ("DropTable", {}),
    steps.SetProperties: ("SetProperties", {"properties": "properties"}),
    steps.SetFormat: ("SetFormat", {"format": "format"}),
    steps.Upgrade: ("Upgrade", {"version": "version"}),
    steps.SetOrder: ("SetOrder", {"order": "order"}),
    steps.ChangeSpec: ("ChangeSpec", {"drop": "drop", "add": "add"}),
    steps.AddColumn: ("AddColumn", {"parent": "parent", "field": "field"}),
    steps.DropColumn: ("DropColumn", {"path": "path"}),
    steps.RenameColumn: ("RenameColumn", {"path": "path", "name": "name"}),
    steps.MoveColumn: ("MoveColumn", {"path": "path", "after": "after"}),
    steps.Widen: ("Widen", {"path": "path", "type": "type"}),
    steps.MakeOptional: ("MakeOptional", {"path": "path"}),
    steps.SetDefault: ("SetDefault", {"path": "path", "value": "value"}),
    steps.CommentColumn: ("CommentColumn", {"path": "path", "doc": "doc"}),
    steps.Insert: ("Insert", {"values": "values", "named": "named", "branch": "branch"}),
    steps.InsertFrom: ("InsertFrom", {"source": "source", "where": "where"}),
    steps.Overwrite: ("Overwrite", {"values": "values", "where": "where", "dynamic": "dynamic"}),
    steps.Delete: ("Delete", {"where": "where", "branch": "branch"}),
    steps.Truncate: ("Truncate", {}),
    steps.Update: ("Update", {"assignments": "assignments", "where": "where"}),
    steps.Merge: ("Merge", {"values": "values", "matched": "matched"}),
    steps.EqualityDelete: ("EqualityDelete", {"values": "values"}),
    steps.PlantOrphan: ("PlantOrphan", {}),
    steps.CreateRef: ("CreateRef", {"ref": "ref", "at": "at"}),
    steps.DropRef: ("DropRef", {"ref": "ref"}),
    steps.Rollback: ("Rollback", {"to": "to"}),
    steps.FastForward: ("FastForward", {"branch": "branch"}),
    steps.Maintain: ("Maintain", {"task": "task"}),
    steps.Raw: ("Raw", {"text": "text", "interface": "interface", "rows": "rows"}),
    steps.Spelled: ("Spelled", {"action": "action", "text": "text", "interface": "interface"}),
    steps.ReferenceWrite: ("ReferenceWrite", _keep_names("text", "operation", "branch")),
    steps.CreateAs: ("CreateAs", _keep_names("text", "query", "column_names", "definition")),
    steps.DefineView: ("DefineView", _keep_names("text", "query", "column_names", "temporary")),
    steps.Opaque: ("Opaque", _keep_names("text", "keeps_rows", "interface")),
    steps.Combined: ("Combined", _keep_names("actions")),
    steps.SessionCommand: ("SessionCommand", _keep_names("text")),
    steps.Deferred: ("Deferred", _keep_names("identity")),
    steps.Mark: ("Mark", {"name": "name"}),
    steps.Prove: ("Prove", {"fact": "fact", "holds": "holds"}),
    steps.Check: (
        "Check",
        {
            "derive": "derive",
            "history": "history",
            "reads": "reads",
            "reader": "reader",
            "direct": "direct",
            "cached": "cached",
        },
    ),
    steps.Parallel: ("Parallel", {"steps": "steps"}),
    steps.Step: (
        "Step",
        {"action": "action", "table": "table", "by": "by", "session": "session", "rejected": "rejected"},
    ),
    steps.Plan: ("Plan", {"steps": "steps", "zone": "zone", "filters": "filters"}),
}


def serialize_node(node: object) -> str:
    """Return the stable text of a plan, any part of one, or a tuple of those.

    Raises:
        TypeError: If `node` contains a dataclass that is not in `STORED_NAMES`.
    """
    if isinstance(node, tuple):
        return f"({', '.join(map(serialize_node, node))}{',' * (len(node) == 1)})"
    if type(node) in STORED_NAMES:
        name, attributes = STORED_NAMES[type(node)]
        fields = (f"{key}={serialize_node(getattr(node, attribute))}" for key, attribute in attributes.items())
        return f"{name}({', '.join(fields)})"
    if is_dataclass(node):
        raise TypeError(f"class {type(node).__name__} has no stored name. Add it to STORED_NAMES")
    return repr(node)
