"""The outcome of sending a statement to an engine."""

from dataclasses import dataclass
from typing import Literal

from crossberg.plan.types import Row

type Reason = Literal[
    "unsupported",  # the engine reports the feature as unsupported
    "syntax",  # the engine cannot parse the statement
    "missing",  # no such table or snapshot
    "conflict",  # a concurrent commit won
    "failed",  # any other engine error
    "timeout",  # on a healthy stack
    "crash",  # the statement crashed the engine twice
    "undecodable",  # the result cannot be decoded as the model's types
    "infrastructure",  # a harness error: a failed service, a lost connection or a denied permission
]
# A statement that failed for one of these reasons is not split into parts and sent again.
NON_RETRYABLE_REASONS: frozenset[Reason] = frozenset({"timeout", "crash"})


@dataclass(frozen=True)
class Answer:
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Failed:
    reason: Reason
    message: str  # the first line is the root cause
    is_confirmed: bool = True  # False for a syntax error on an engine version that this project has not run


type Observation = Answer | Failed
