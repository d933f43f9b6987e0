"""Generate plans that cover new pairs of traits and avoid known findings and refusals."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from random import Random

from crossberg.explore.action_generator import ActionGenerator
from crossberg.model.traits import TableHistory, Traits
from crossberg.plan import steps
from crossberg.plan.reads import Point
from crossberg.plan.steps import LIBRARY, Action, Plan, Step
from crossberg.plan.types import InvalidPlanError, get_type_name, walk_fields
from crossberg.results.trait_matcher import TraitMatcher

_CANDIDATES_PER_PLAN = 4
_MAX_ATTEMPTS_PER_STEP = 30
_FILTER_BUDGET = 9
_MAX_ROWS = 24
_PLANS_BEFORE_V3 = 40  # an earlier v3 plan would wait for the canary
_LIBRARY_ONLY_TYPES = {"fixed"}  # no engine can declare them


@dataclass
class PlanGenerator:
    """Its plans depend only on the seed, the engines, the findings and the recorded results."""

    seed: int
    engines: Sequence[str]
    trait_matcher: TraitMatcher
    _plan_count: int = 0
    _trait_pair_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By engine, the step's change traits, one trait of the table, and whether the step was refused.
    _step_counts: Counter[tuple[str, Traits, str, bool]] = field(default_factory=Counter)

    @property
    def trait_pair_count(self) -> int:
        """The number of distinct pairs of traits in the plans so far."""
        return len(self._trait_pair_counts)

    def generate_plan(self) -> Plan:
        """Return the next plan, with each step pinned to an engine."""
        self._plan_count += 1
        rng = Random(f"{self.seed} {self._plan_count}")
        candidates = (self._generate_candidate(rng) for _ in range(_CANDIDATES_PER_PLAN))
        plan, history = max(candidates, key=lambda candidate: self._compute_score(candidate[1]))
        self._trait_pair_counts.update(_get_trait_pairs(history))
        return plan

    def record_result(self, plan: Plan, refused_index: int | None) -> None:
        """Record that the step at `refused_index`, if any, was refused, and that the steps before it succeeded."""
        history = TableHistory()
        for index, step in enumerate(plan.steps[: None if refused_index is None else refused_index + 1]):
            changes, history = history.get_change_traits(step.action), history.apply_step(step)
            self._step_counts.update((step.by, changes, trait, index == refused_index) for trait in history.traits)

    def _compute_score(self, history: TableHistory) -> float:
        pairs = _get_trait_pairs(history)
        novelty = sum(1 / (1 + self._trait_pair_counts[pair]) for pair in pairs) / len(pairs) ** 0.75
        finding_count = sum(len(self.trait_matcher.get_read_finding_ids(e, history.traits)) for e in self.engines)
        return float(novelty * 0.75**finding_count)

    def _generate_candidate(self, rng: Random) -> tuple[Plan, TableHistory]:
        actions, history = ActionGenerator(rng), TableHistory()
        plan_steps: list[Step] = []

        def append_step(generate_action: Callable[[], Action]) -> None:
            nonlocal history
            for _ in range(_MAX_ATTEMPTS_PER_STEP):
                with suppress(InvalidPlanError):
                    step = self._assign_engine(rng, generate_action(), history, plan_steps[-1].by if plan_steps else "")
                    history = _apply_effective_step(history, step)
                    plan_steps.append(step)
                    actions.table = history.table
                    return

        versions = (1, 2, 2, 2, 2, 2, *[3] * (self._plan_count > _PLANS_BEFORE_V3))
        while not plan_steps:
            append_step(lambda: actions.generate_create(versions))
        for change_index in range(rng.randint(2, 5)):
            if rng.random() < (0.6 if change_index else 0.95):
                append_step(actions.generate_insert)
            # Only an insert is marked. An engine may skip any other commit, and the mark would get an older schema.
            if isinstance(last_action := plan_steps[-1].action, steps.Insert) and not last_action.branch:
                plan_steps.append(Step(steps.Mark(f"s{len(plan_steps)}")))
                history = history.apply_step(plan_steps[-1])
                actions.table = history.table
            append_step(actions.generate_change)
        if rng.random() < 0.6:
            append_step(actions.generate_insert)
        check = Step(steps.Check(history=_choose_history_points(rng, history)))
        return Plan((*plan_steps, check), filters=_FILTER_BUDGET), history

    def _assign_engine(self, rng: Random, action: Action, history: TableHistory, previous_engine: str) -> Step:
        """Pin `action` to an engine that is likely to accept it, preferably not `previous_engine`."""
        if isinstance(action, steps.EqualityDelete):
            return Step(action, by=LIBRARY)
        if isinstance(action, steps.Create) and any(
            get_type_name(column.type) in _LIBRARY_ONLY_TYPES for _, column in walk_fields(action.schema)
        ):
            return Step(replace(action, order=()), by=LIBRARY)
        traits, changes = history.get_step_traits(Step(action)), history.get_change_traits(action)
        engines = [e for e in self.engines if not any(self.trait_matcher.find_engine_findings(e, traits | {f"by:{e}"}))]
        rates = [self._estimate_acceptance_rate(engine, changes, traits) for engine in engines]
        if rng.random() >= max(rates, default=0):
            raise InvalidPlanError(f"No engine is likely to accept a step with the changes {sorted(changes)}")
        weights = [rate / (3 if engine == previous_engine else 1) for engine, rate in zip(engines, rates, strict=True)]
        return Step(action, by=rng.choices(engines, weights)[0])

    def _estimate_acceptance_rate(self, engine: str, changes: Traits, traits: Traits) -> float:
        """Return the lowest rate, over `traits`, at which `engine` has accepted a step with these `changes`."""
        counts = ([self._step_counts[engine, changes, trait, refused] for refused in (False, True)] for trait in traits)
        return min((accepted + 0.1) / (accepted + refused + 0.1) for accepted, refused in counts)


def _apply_effective_step(history: TableHistory, step: Step) -> TableHistory:
    """Apply `step`, or raise InvalidPlanError if it has no effect.

    Such a step tests little, and engines legitimately differ on whether it creates a snapshot.
    """
    updated = history.apply_step(step)
    if isinstance(step.action, steps.RowChange):
        *_, commit = updated.table.commits.values()
        if not commit.operations or len(commit.rows) > _MAX_ROWS:
            raise InvalidPlanError(f"The step changes no row, or leaves more than {_MAX_ROWS} rows")
    elif (
        history.catalog_state.tables and updated.table == history.table and not isinstance(step.action, steps.Maintain)
    ):
        raise InvalidPlanError(f"The step does not change table {history.table.name}")
    return updated


def _choose_history_points(rng: Random, history: TableHistory) -> tuple[Point, ...]:
    """Choose at most one snapshot, time, tag or branch for the final check to read."""
    table = history.table
    points = [p for p, number in table.points.items() if p.name != "main" and not table.commits[number].expired]
    point = rng.choice(points + [p for p in points if p.kind != "snapshot"] * 3) if points else None
    if not point or (point.kind == "snapshot" and rng.random() < 0.5):
        return ()
    reads_by_time = point.kind == "snapshot" and rng.random() < 0.2 and "expire-snapshots" not in history.traits
    return (point.time if reads_by_time else point,)


def _get_trait_pairs(history: TableHistory) -> list[tuple[str, str]]:
    return list(combinations(sorted(history.traits), 2))
