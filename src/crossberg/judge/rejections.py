"""Decides whether an unresolved name, such as "no such table", is the refusal that `rejects` requires."""

import re
from collections.abc import Iterable, Set

from crossberg.judge.observations import Failed
from crossberg.judge.reads import judge_failure, judge_harness_error
from crossberg.judge.verdicts import PASS, Judgement
from crossberg.plan import steps

# Engines quote a name, qualify it, or put it last; a snapshot id is a long number.
_NAME_IN_ERROR = re.compile(r"""(?<=['"`.])\w+|(?<=with name )\w+|\w+$|\d{10,}""")


def is_removed_name_error(message: str, removed_names: Set[str]) -> bool:
    """Return whether the first line of an engine's error `message` has one of the lower-case `removed_names`."""
    return not removed_names.isdisjoint(_NAME_IN_ERROR.findall(message.partition("\n")[0].lower()))


def judge_unresolved_name(
    action: steps.Action, failed: Failed, column_names: Iterable[str], *, table_exists: bool, was_name_removed: bool
) -> Judgement:
    """Judge a step that must be rejected, and whose statement failed because a name in it did not resolve.

    That is a pass if the scenario itself removed the name. Otherwise it is a mistake in the author's text or,
    in a generated statement, a failure of the engine.
    """
    if was_name_removed:
        return PASS
    if isinstance(action, steps.Raw | steps.Spelled):
        return judge_harness_error(
            f"The statement has an unresolved name, so it does not test the required rejection: {failed.message}"
        )
    if failed.reason == "unsupported" or (failed.reason == "missing" and table_exists):
        return judge_failure(failed, column_names)
    return PASS
