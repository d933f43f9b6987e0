"""Which passes a reduction applies, and how many tables it may build."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crossberg.plan.steps import Plan
from crossberg.reducer import passes
from crossberg.reducer.target import FailureTarget
from crossberg.reducer.transforms import remove_unused_marks


@dataclass(frozen=True)
class ReductionPass:
    transform: Callable[[Plan, FailureTarget], Iterator[Plan]]
    repeats: bool = True  # start again from each candidate that reproduces the failure
    checks_viability: bool = True  # skip the candidates that cannot reproduce it

    def generate_candidates(self, plan: Plan, target: FailureTarget) -> Iterator[Plan]:
        for candidate in self.transform(plan, target):
            if not self.checks_viability or passes.is_viable_candidate(candidate, plan, target):
                yield candidate


@dataclass(frozen=True)
class ReductionPolicy:
    passes: tuple[ReductionPass, ...]
    max_builds: int
    max_builds_if_first_reproduces: int
    confirms_input: bool  # build the input plan too if no candidate reproduces the failure
    updates_target: bool  # derive later candidates from the latest reproduction's rows and probe
    normalize_plan: Callable[[Plan], Plan] = lambda plan: plan  # applied to each candidate before it is built


# A run reduces many causes while other jobs wait, so it makes few attempts and starts with the smallest candidate.
REPRO_POLICY = ReductionPolicy(
    passes=(
        ReductionPass(passes.generate_combined_candidate, repeats=False, checks_viability=False),
        ReductionPass(passes.generate_single_reductions),
    ),
    max_builds=6,
    max_builds_if_first_reproduces=3,
    confirms_input=True,
    updates_target=False,
)

# For generated plans: one table, created by the first step, and every step pinned to an engine.
EXPLORE_POLICY = ReductionPolicy(
    passes=(
        ReductionPass(passes.generate_large_reductions),
        ReductionPass(passes.remove_each_column),
        ReductionPass(passes.remove_each_step),
        ReductionPass(passes.fold_changes_into_create),
        ReductionPass(passes.replace_writes_with_inserts),
        ReductionPass(passes.remove_each_row),
        ReductionPass(passes.reset_each_setting),
        ReductionPass(passes.remove_each_column),
        ReductionPass(passes.remove_each_step),
        ReductionPass(passes.pin_to_one_engine),
    ),
    max_builds=45,
    max_builds_if_first_reproduces=45,
    confirms_input=False,
    updates_target=True,
    normalize_plan=remove_unused_marks,
)
