"""Resolve `--from` and `--to` into the two stacks to compare."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossberg.components import registry
from crossberg.components.versions import get_builds
from crossberg.errors import CrossbergError, UsageError
from crossberg.platforms.releases import get_platform, is_release_label
from crossberg.stack import StackSpec, get_managed_instances, resolve_stack_spec
from crossberg.upgrade.options import UpgradeOptions
from crossberg.upgrade.platforms import keep_common_engines, require_different_stacks


@dataclass(frozen=True)
class Side:
    """The old or the new stack."""

    stack_spec: StackSpec
    use: tuple[str, ...] = ()
    changed: frozenset[str] | None = None  # the names of the changed instances; None if the change affects all


@dataclass(frozen=True)
class Change:
    """The two stacks that an upgrade check compares."""

    old: Side
    new: Side
    renamed: dict[str, str] = field(default_factory=dict)  # the old engine to the new one, in a move between engines


@dataclass(frozen=True)
class _SideArgument:
    """The parsed values of `--from` or `--to`."""

    option: str
    values: Sequence[str]
    versions: tuple[str, ...]
    engine: str | None
    file: Path | None
    platform: str | None

    @classmethod
    def parse_values(cls, option: str, values: Sequence[str], default_platform: str | None) -> _SideArgument:
        files = [Path(value) for value in values if value.lower().endswith(".toml")]
        versions = tuple(value for value in values if "=" in value and Path(value) not in files)
        names = [value for value in values if value not in versions and Path(value) not in files]
        labels = [name for name in names if is_release_label(name)]
        engines = [name for name in names if name not in labels]
        if max(len(engines), len(files), len(labels)) > 1 or not set(engines) <= set(registry.get_engine_names()):
            known = ", ".join(registry.get_engine_names())
            raise UsageError(
                f"{option} takes NAME=VERSION, one stack file (.toml) or one of the engines {known}, "
                "or one release of `crossberg list --platforms`, "
                f"but got {' '.join(values)}"
            )
        with prefix_errors_with_option(option, values):
            platform = get_platform(labels[0]).name if labels else default_platform
        return cls(option, values, versions, next(iter(engines), None), next(iter(files), None), platform)

    def resolve_stack(self, engines: Sequence[str] | None, use: Sequence[str]) -> StackSpec:
        return resolve_stack_spec(engines, use, stack=self.file, platform=self.platform)


@contextmanager
def prefix_errors_with_option(option: str, values: Sequence[str]) -> Iterator[None]:
    """Prefix the message of a `CrossbergError` with `option` and its values."""
    try:
        yield
    except CrossbergError as error:
        error.args = (f"{' '.join(f'{option} {value}' for value in values)}: {error}",)
        raise


def _resolve_side(argument: _SideArgument, engines: Sequence[str] | None, use: Sequence[str]) -> Side:
    # Errors in --engines, --use and the stack file are raised here, so the rest are errors in `argument.versions`.
    stack_spec = argument.resolve_stack(engines, use)
    all_versions = (*use, *argument.versions)
    with prefix_errors_with_option(argument.option, argument.values):
        _validate_versions(argument.versions, use, stack_spec)
        if argument.versions:
            stack_spec = argument.resolve_stack(engines, all_versions)
        if argument.engine and (reason := stack_spec.absent.get(argument.engine)):
            raise UsageError(f"{argument.engine} cannot run: {reason}")
        return Side(stack_spec, all_versions)


def _validate_versions(versions: Sequence[str], use: Sequence[str], stack_spec: StackSpec) -> None:
    services = [*stack_spec.services, *(instance.engine for instance in get_managed_instances(stack_spec))]
    if stack_spec.platform:  # a version adds its engine to a release
        services += registry.get_engine_names()
    known_names = [name for service in dict.fromkeys(services) for name in get_builds(service)[0].versions]
    selected_versions = {name: version for name, _, version in (value.partition("=") for value in use)}
    for name, _, version in (value.partition("=") for value in versions):
        if name not in known_names:
            names = ", ".join(known_names) or "none"
            raise UsageError(f"{name!r} is not a component of the managed engines and services. Use one of: {names}")
        if not version:
            raise UsageError(f"The version of {name} is missing. Use {name}=VERSION.")
        if selected_versions.setdefault(name, version) != version:
            raise UsageError(f"{name} has two versions, {selected_versions[name]} and {version}. Specify only one.")


def resolve_change(options: UpgradeOptions) -> Change:
    """Resolve the two sides. In either step of a two-step check, both are the one stack that is given."""
    old_argument, new_argument = (
        _SideArgument.parse_values("--from", options.old, options.platform),
        _SideArgument.parse_values("--to", options.new, options.platform),
    )
    engines, use = options.engines, options.use
    if not (options.old and options.new):
        if not (old_argument.file or new_argument.file):
            raise UsageError(
                "Both --from and --to are required unless one is a stack file, as in --from trino=476 --to trino=483"
            )
        side = _resolve_side(old_argument if options.old else new_argument, engines, use)
        return Change(side, side)
    if bool(old_argument.engine) != bool(new_argument.engine):
        raise UsageError(
            f"Only one of --from and --to names an engine ({old_argument.engine or new_argument.engine}). "
            "Name an engine in both."
        )
    if bool(old_argument.platform) != bool(new_argument.platform) and not (old_argument.file or new_argument.file):
        raise UsageError(
            f"Only one of --from and --to names a release ({old_argument.platform or new_argument.platform}). "
            "Name a release in both, or pass --platform to change a version within one."
        )
    renamed = (
        {old_argument.engine: new_argument.engine}
        if old_argument.engine and new_argument.engine and old_argument.engine != new_argument.engine
        else {}
    )
    if renamed:
        default_engines = get_platform(old_argument.platform).engines if old_argument.platform else None
        others = [
            name
            for name in engines or default_engines or registry.get_default_engines()
            if name not in (old_argument.engine, new_argument.engine)
        ]
        old, new = (
            _resolve_side(argument, [*others, str(argument.engine)], use) for argument in (old_argument, new_argument)
        )
    else:
        old, new = _resolve_aligned_sides(old_argument, new_argument, engines, use)
    old_spec, new_spec = keep_common_engines(old.stack_spec, new.stack_spec, renamed)
    old, new = replace(old, stack_spec=old_spec), replace(new, stack_spec=new_spec)
    if old_argument.file or new_argument.file:
        return Change(old, new, renamed)
    names = {value.partition("=")[0] for value in (*old_argument.versions, *new_argument.versions)}
    if names & old_spec.services.keys() or (old_spec.services, old_spec.catalog) != (
        new_spec.services,
        new_spec.catalog,
    ):
        return Change(old, new, renamed)
    if not (names or old_argument.engine):
        require_different_stacks(old_spec, new_spec)

    def mark_changed_instances(side: Side, engine: str | None) -> Side:
        changed = (
            instance.name
            for instance in side.stack_spec.instances
            if instance.engine == engine
            or names & instance.versions.keys()
            or not (instance in old_spec.instances and instance in new_spec.instances)
        )
        return Side(side.stack_spec, side.use, frozenset(changed))

    return Change(
        mark_changed_instances(old, old_argument.engine), mark_changed_instances(new, new_argument.engine), renamed
    )


def _resolve_aligned_sides(
    old_argument: _SideArgument, new_argument: _SideArgument, engines: Sequence[str] | None, use: Sequence[str]
) -> tuple[Side, Side]:
    """Resolve both sides with the same versions of all other components, if possible.

    For example, Iceberg 1.10.0 and 1.12.0 run on the same Spark, although each defaults to the newest compatible one.
    """
    old, new = _resolve_side(old_argument, engines, use), _resolve_side(new_argument, engines, use)
    if old_argument.file or new_argument.file or old_argument.platform:
        return old, new
    explicit_names = {value.partition("=")[0] for value in (*old_argument.versions, *new_argument.versions)}
    for reference, other in ((old, new), (new, old)):
        differing = _get_engine_versions(reference.stack_spec).items() - _get_engine_versions(other.stack_spec).items()
        if pinned_versions := [f"{name}={version}" for name, version in differing if name not in explicit_names]:
            with suppress(UsageError):
                return _resolve_side(old_argument, engines, [*use, *pinned_versions]), _resolve_side(
                    new_argument, engines, [*use, *pinned_versions]
                )
    return old, new


def _get_engine_versions(stack_spec: StackSpec) -> dict[str, str]:
    return {name: version for instance in stack_spec.instances for name, version in instance.versions.items()}
