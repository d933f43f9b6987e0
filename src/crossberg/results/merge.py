"""Merge the shards of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from crossberg.errors import UsageError
from crossberg.results.omissions import merge_omissions
from crossberg.results.records import End, Run
from crossberg.results.runfile import Results, read

_PER_SHARD_FIELDS = ("started", "planned_cells", "shard", "omissions", "findings_files")
_MAX_DIFFERENCES = 8


class Shard(NamedTuple):
    path: Path
    number: int
    total: int
    results: Results


def read_shards(paths: Sequence[Path]) -> list[Shard]:
    """Read the shards in order. Raise `UsageError` unless `paths` has each shard of one run exactly once."""
    shards = sorted(map(_read_shard, paths), key=lambda shard: shard.number)
    first, *others = shards
    for other in others:
        _validate_same_run(first, other)
    by_number: dict[int, Shard] = {}
    for shard in shards:
        if (earlier := by_number.setdefault(shard.number, shard)) is not shard:
            raise UsageError(f"shard {shard.number}/{shard.total} is given twice: {earlier.path} and {shard.path}")
    if missing := [f"{n}/{first.total}" for n in range(1, first.total + 1) if n not in by_number]:
        raise UsageError(f"missing shard{'s' * (len(missing) > 1)}: {', '.join(missing)}")
    for cell, record_count in Counter(cell.id for shard in shards for cell in shard.results.cells).most_common(1):
        if record_count > 1:
            shard_paths = [
                str(shard.path) for shard in shards if any(record.id == cell for record in shard.results.cells)
            ]
            raise UsageError(f"the cell {cell} is recorded {record_count} times, in {' and '.join(shard_paths)}")
    return shards


def merge_shards(shards: Sequence[Shard]) -> Results:
    """Merge `shards` into one run, which has an `End` record only if every shard finished."""
    parts = [shard.results for shard in shards]
    run = msgspec.structs.replace(
        parts[0].run,
        started=min(part.run.started for part in parts),
        planned_cells=sum(part.run.planned_cells for part in parts),
        shard=None,
        omissions=merge_omissions(omission for part in parts for omission in part.run.omissions),
    )
    ends = [part.end for part in parts if part.end and len(part.cells) >= part.run.planned_cells]
    end = End(round(sum(end.seconds for end in ends), 1), sorted({p for end in ends for p in end.problems}))
    return Results(run, [cell for part in parts for cell in part.cells], end if len(ends) == len(parts) else None)


def _read_shard(path: Path) -> Shard:
    results = read(path)
    if results.run.shard is None:
        raise UsageError(f"{path} is a whole run; merge takes only runs made with --shard I/N")
    number, total = results.run.shard
    if not 1 <= number <= total:
        raise UsageError(f"{path} has the invalid shard {number}/{total}; the index must be from 1 to {total}")
    return Shard(path, number, total, results)


def _validate_same_run(first: Shard, other: Shard) -> None:
    expected, actual = (
        dict(_get_shared_fields(shard.results.run), **{"number of shards": shard.total}) for shard in (first, other)
    )
    lines = [
        f"  {name}: {_format_field(expected, name)} against {_format_field(actual, name)}"
        for name in expected | actual
        if expected.get(name) != actual.get(name)
    ]
    if len(lines) > _MAX_DIFFERENCES:
        lines[_MAX_DIFFERENCES:] = [f"  and {len(lines) - _MAX_DIFFERENCES} more"]
    if lines:
        raise UsageError("\n".join([f"{first.path} and {other.path} are not shards of one run:", *lines]))


def _get_shared_fields(run: Run) -> Iterator[tuple[str, Any]]:
    """Yield the header values that must be equal across shards, causes before effects.

    Fields are included unless listed in `_PER_SHARD_FIELDS`, so that a new field cannot be overlooked.
    """
    fields = {name: value for name, value in msgspec.to_builtins(run).items() if name not in _PER_SHARD_FIELDS}
    instances = {instance["name"]: instance for instance in fields.pop("instances")}
    findings = {note["id"]: note for note in (*fields.pop("findings"), *fields.pop("other_findings"))}
    fields["selection"] = sorted(map(_normalize_selector, run.selection))
    yield "engines", list(instances)
    for name, value in fields.items():
        yield from _flatten_field(name.replace("_", " "), value)
    for name, instance in instances.items():
        yield from _flatten_field(name, instance)
    yield from ((f"finding {name}", note) for name, note in findings.items())


def _flatten_field(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten_field(f"{name} {key}", inner)
    else:
        yield name, value


def _normalize_selector(selector: str) -> str:
    """Drop the directory of an absolute path, which differs between machines. The suite revision covers its content."""
    return PurePosixPath(selector).name if selector.startswith("/") else selector


def _format_field(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if isinstance(value, dict):
        value = f"{value['verdict']}, {value['kind']}: {value['reason']:.60}"
    return "none" if value is None else msgspec.json.encode(value).decode()
