"""Select the variants of a scenario that run by default."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations

Choice = tuple[tuple[str, str], ...]  # a label on each axis
_FULL_SEARCH_LIMIT = 500  # variants; comparing all of them for each pick is quadratic


def select_covering_choices(choices: list[Choice], strength: int, required: Collection[Choice]) -> set[Choice]:
    """Return `required`, and enough other choices that every `strength` values of different axes occur together."""
    if strength >= sum(len(set(axis)) > 1 for axis in zip(*choices, strict=True)):
        return set(choices)
    covered_by = {choice: set(combinations(choice, strength)) for choice in choices}
    choices_by_combination: defaultdict[Choice, list[Choice]] = defaultdict(list)
    for choice in choices:
        for combination in combinations(choice, strength):
            choices_by_combination[combination].append(choice)
    selected = set(required)
    uncovered = set(choices_by_combination).difference(*(covered_by[choice] for choice in required))
    usage_counts: Counter[tuple[str, str]] = Counter()
    for combination, containing in choices_by_combination.items():
        while combination in uncovered:
            candidates = choices if len(choices) <= _FULL_SEARCH_LIMIT else containing
            best = max(candidates, key=lambda c: (len(covered_by[c] & uncovered), -sum(usage_counts[v] for v in c)))
            selected.add(best)
            uncovered -= covered_by[best]
            usage_counts.update(best)
    return selected
