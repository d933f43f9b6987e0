"""The `@scenario` decorator, and the expansion of a scenario into variants."""

import inspect
import math
import re
import traceback
import zoneinfo
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

from crossberg.errors import UsageError
from crossberg.language.arguments import validate_arguments
from crossberg.language.recorder import StepRecorder, validate_engine_name
from crossberg.language.sibling_modules import allow_sibling_imports
from crossberg.language.table import Table
from crossberg.language.variants import Choice, select_covering_choices
from crossberg.plan.layout import ALL_FORMATS
from crossberg.plan.limits import MAX_VARIANTS, check_limit
from crossberg.plan.steps import MAIN_TABLE, Plan
from crossberg.plan.types import InvalidPlanError

EXHAUSTIVE = "exhaustive"
Axis = Collection[object] | Mapping[str, object]  # values, or values by label
DECLARED: list[Declaration] = []  # a module's globals would lose a scenario whose function name is reused


@dataclass
class Declaration:
    """A call of `scenario`, and the module-level statement that made it."""

    id: str
    file: Path
    line: int
    scenarios: list[Scenario] = field(default_factory=list)  # empty until it decorates a function


@dataclass(frozen=True)
class Scenario:
    id: str
    title: str
    feature: str
    file: Path
    line: int = 1
    function: Callable[..., None] | None = None  # an SQL scenario has none, and the defaults below
    axes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    tags: Sequence[tuple[str, frozenset[str]]] = ()  # each tag, and the labels that a variant needs to carry it
    cover: int = 2
    always: Collection[str] = ()
    writers: tuple[str, ...] = ()
    zone: str = Plan.zone
    filters: int = Plan.filters

    def expand_variants(self) -> list[Variant]:
        choices = self._list_choices()
        matching_tags = {
            c: [
                (t, required_labels) for t, required_labels in self.tags if required_labels <= {label for _, label in c}
            ]
            for c in choices
        }
        tags = {c: {tag for tag, _ in matching_tags[c]} for c in choices}
        required = [
            c
            for c in choices
            if self._format_suffix(c)[1:] in self.always
            or any(required_labels for _, required_labels in matching_tags[c])
        ]
        default = select_covering_choices(choices, self.cover, required)
        return [
            Variant(
                self.id + self._format_suffix(c),
                self,
                c,
                frozenset(tags[c] | (set() if c in default else {EXHAUSTIVE})),
            )
            for c in choices
        ]

    def validate_labels(self) -> None:
        """Raise `InvalidPlanError` if an entry of `always` or `tags` matches no variant."""
        choices = self._list_choices()
        suffixes = [self._format_suffix(choice)[1:] for choice in choices]
        if unknown := sorted(set(self.always).difference(suffixes)):
            known = ", ".join(map(repr, suffixes[:10])) + ", ..." * (len(suffixes) > 10)
            raise InvalidPlanError(f"always names {unknown[0]!r}, which is not a variant; the variants are {known}")
        label_sets = [{label for _, label in choice} for choice in choices]
        for tag, labels in self.tags:
            if not any(labels <= label_set for label_set in label_sets):
                known = ", ".join(label for axis in self.axes.values() for label in list(axis)[:10])
                raise InvalidPlanError(
                    f"the tag {'.'.join((tag, *sorted(labels)))!r} matches no variant; the labels are {known}"
                )

    def _list_choices(self) -> list[Choice]:
        return list(product(*([(axis, label) for label in labels] for axis, labels in self.axes.items())))

    def _format_suffix(self, choice: Choice) -> str:
        return "".join(f".{label}" for axis, label in choice if len(self.axes[axis]) > 1)


@dataclass(frozen=True, eq=False)
class Variant:
    id: str
    scenario: Scenario
    choice: Choice
    tags: frozenset[str]

    @cached_property
    def plan(self) -> Plan:
        scenario = self.scenario
        assert scenario.function
        recorder = StepRecorder(
            frozenset(axis for axis, labels in scenario.axes.items() if len(labels) > 1), scenario.file
        )
        values = {axis: scenario.axes[axis][label] for axis, label in self.choice}
        try:
            with allow_sibling_imports(scenario.file.parent):
                scenario.function(Table(recorder, MAIN_TABLE, values.pop("format"), values.pop("version")), **values)
            return Plan(recorder.finish_plan(), scenario.zone, scenario.filters)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # pytest.skip and sys.exit raise outside `Exception`
            raise create_located_error(error, scenario.file, scenario.line, f"{self.id}: ") from None


def create_located_error(error: BaseException, file: Path, line: int, subject: str = "") -> UsageError:
    """Create a usage error located at the innermost line of `file` in the traceback of `error`."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    problem = str(error) if isinstance(error, InvalidPlanError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename in {None, str(file)}:
        line, problem = error.lineno or line, error.msg
    return UsageError(f"{file}:{frames[-1].lineno if frames else line}: {subject}{problem}")


def _label_axis_values(name: str, axis: Axis) -> dict[str, Any]:
    if not axis:
        raise InvalidPlanError(f"{name} must have at least one value")
    values = sorted(axis, key=str) if type(axis) in {set, frozenset} else axis  # a set's order differs between runs
    labelled = dict(axis) if isinstance(axis, Mapping) else {re.sub(r"\W+", "-", str(v)).strip("-"): v for v in values}
    if len(labelled) < len(axis) or not all(re.fullmatch(r"[\w+-]+", label) for label in labelled):
        raise InvalidPlanError(f"the values of {name} need distinct labels of letters, digits and hyphens: give a dict")
    return labelled


def _build_axes(
    params: Mapping[str, Axis], formats: Collection[str], versions: Collection[int]
) -> dict[str, dict[str, Any]]:
    for name in ("format", "version"):
        if name in params:
            raise InvalidPlanError(f"params cannot have the key {name!r}; pass {name}s=[...] and read t.{name}")
    for name, actual, allowed in (("formats", formats, ALL_FORMATS), ("versions", versions, (1, 2, 3))):
        if not actual or len(set(actual).intersection(allowed)) < len(actual):
            raise InvalidPlanError(f"{name} must be one or more distinct values of {list(allowed)}, not {actual!r}")
    variant_count = math.prod(map(len, (*params.values(), formats, versions)))
    check_limit(variant_count, MAX_VARIANTS, "the number of variants")
    axes = {name: _label_axis_values(name, axis) for name, axis in params.items()}
    return axes | {
        "format": _label_axis_values("formats", formats),
        "version": {f"v{version}": version for version in versions},
    }


@cache
def _get_time_zones() -> Set[str]:
    """Return the IANA zones, except two files of the time zone database that Java does not accept as zones."""
    return zoneinfo.available_timezones() - {"localtime", "Factory"}


def validate_time_zone(zone: str) -> str:
    if zone != "UTC" and zone not in _get_time_zones():
        raise InvalidPlanError(f"unknown time zone {zone!r}")
    return zone


def _validate_function(function: Callable[..., None], parameter_names: Collection[str]) -> None:
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        raise InvalidPlanError(f"a scenario must be a function, not {function!r}; use params= to pass it arguments")
    if function.__code__.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise InvalidPlanError(f"the scenario function {function.__name__} must not be async or a generator")
    try:
        inspect.signature(function, follow_wrapped=False, annotation_format=Format.FORWARDREF).bind(
            None, **dict.fromkeys(parameter_names)
        )
    except TypeError as error:
        expected = ", ".join(("t", *parameter_names))
        raise InvalidPlanError(f"the scenario function must take the arguments ({expected}): {error}") from None


def _find_module_statement() -> tuple[Path, int]:
    """Return the file and line of the innermost module-level statement that is running."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
    return next(((Path(frame.f_code.co_filename), frame.f_lineno) for frame in frames), (Path(), 0))


@validate_arguments
def scenario(
    id: str,
    *,
    feature: str,
    formats: Collection[str] = ("parquet",),
    versions: Collection[int] = (2,),
    params: Mapping[str, Axis] | None = None,
    cover: int = 2,
    always: Collection[str] = (),
    tags: Collection[str] = (),
    writers: Collection[str] = (),
    zone: str = "UTC",
    filters: int = Plan.filters,
) -> Callable[[Callable[..., None]], Scenario]:
    """Declare a scenario. docs/scenarios.md describes each argument."""
    if not re.fullmatch(r"[a-z0-9-]+(/[a-z0-9_-]+)+", id):
        raise InvalidPlanError(f"the id {id!r} must be a theme and a name in lower case, such as 'insert/two-rows'")
    if not feature.strip():
        raise InvalidPlanError("feature must not be empty")
    validate_time_zone(zone)
    for name, number in (("cover", cover), ("filters", filters)):
        if number < 0:
            raise InvalidPlanError(f"{name} must be 0 or more, not {number}")
    for tag in tags:
        if not re.fullmatch(r"[^\s,.][^,]*", tag):
            raise InvalidPlanError(
                f"the tag {tag!r} must be one name, such as 'smoke', or a name and labels: 'smoke.orc'"
            )
    axes = _build_axes(params or {}, formats, versions)
    conditions = [(name, frozenset(labels)) for name, *labels in (tag.split(".") for tag in tags)]
    engines = tuple(map(validate_engine_name, writers))
    DECLARED.append(declaration := Declaration(id, *_find_module_statement()))

    def register_scenario(function: Callable[..., None]) -> Scenario:
        _validate_function(function, params or ())
        code = getattr(inspect.unwrap(function), "__code__", function.__code__)
        location = Path(code.co_filename), code.co_firstlineno
        title = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
        declared = Scenario(
            id, title, feature, *location, function, axes, conditions, cover, frozenset(always), engines, zone, filters
        )
        declared.validate_labels()
        declaration.scenarios.append(declared)
        return declared

    return register_scenario
