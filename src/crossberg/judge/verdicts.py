"""The six verdicts, and the judgement of one probe."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from crossberg.judge import signatures
from crossberg.judge.observations import Reason
from crossberg.plan.types import Row, Struct

Verdict = Literal["pass", "blocked", "refused", "error", "unknown", "wrong"]  # best first
# No engine is at fault for `dialect` (engines are each consistent, and differ from one another) or for `scenario` (the
# statement is invalid, or its declared rows are not its result).
type Blame = Literal["writer", "reader", "undetermined", "dialect", "scenario"]
type ProbeKind = Literal["write", "stored", "schema", "scan", "filter", "aggregate", "history", "metadata", "query"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FAULTS: frozenset[Verdict] = frozenset({"refused", "error", "wrong"})  # the verdicts that count against an engine


def get_worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=VERDICTS.index)


@dataclass(frozen=True)
class RowDifference:
    """The typed rows behind `Judgement.missing` and `Judgement.unexpected`, in the same order."""

    columns: Struct
    missing: tuple[Row, ...]
    unexpected: tuple[Row, ...]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    message: str = ""  # for display only
    signature: str = ""  # identical for the same failure in every run
    missing: tuple[str, ...] = ()  # formatted expected rows that the result lacks
    unexpected: tuple[str, ...] = ()
    blame: Blame | None = None
    reason: Reason | None = field(default=None, kw_only=True)  # why the statement failed, if it did
    rows: RowDifference | None = field(default=None, kw_only=True, compare=False)  # None unless rows were compared
    # For a syntax error that is not confirmed: its judgement if the statement turns out to be the user's mistake.
    unconfirmed: Judgement | None = field(default=None, kw_only=True, compare=False)

    @property
    def code(self) -> str:
        """The class of the failure: the signature without the digest of its details."""
        return signatures.remove_digest(self.signature)


PASS = Judgement("pass")


def judge_blocked(message: str) -> Judgement:
    """Judge a probe that could not be evaluated, for the reason in `message`."""
    return Judgement("blocked", message)


def set_blame(judgement: Judgement, blame: Blame) -> Judgement:
    """Return `judgement` with `blame` if its verdict is `wrong`."""
    return replace(judgement, blame=blame) if judgement.verdict == "wrong" else judgement


def restore_judgement(
    verdict: Verdict,
    message: str,
    signature: str,
    missing: Iterable[str] = (),
    unexpected: Iterable[str] = (),
    blame: Blame | None = None,
) -> Judgement:
    """Rebuild a judgement from a stored failure. It has no `rows`, and a `reason` only for a timeout or crash."""
    reasons: dict[str, Reason] = {signatures.TIMEOUT_SIGNATURE: "timeout", signatures.CRASH_SIGNATURE: "crash"}
    return Judgement(
        verdict, message, signature, tuple(missing), tuple(unexpected), blame, reason=reasons.get(signature)
    )
