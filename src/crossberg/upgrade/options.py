"""The inputs of an upgrade check."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crossberg.language.scenario import EXHAUSTIVE
from crossberg.redaction import find_secrets, redact_secrets
from crossberg.results.records import Cell
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS


@dataclass(frozen=True)
class UpgradeOptions:
    """The options of `crossberg upgrade`. `old` and `new` are the values of --from and --to."""

    old: Sequence[str]
    new: Sequence[str]
    output_directory: Path
    selectors: Sequence[str] = ()
    tags: Sequence[str] = ()
    engines: Sequence[str] | None = None
    use: Sequence[str] = ()
    platform: str | None = None  # the release of a side that names none
    baseline: Path | None = None
    findings: Sequence[Path] = ()
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    reduce: bool = True

    @property
    def exhaustive(self) -> bool:
        return EXHAUSTIVE in self.tags

    def build_rerun_arguments(self) -> tuple[str, ...]:
        """Return the command that repeats this check for the selector that is appended to it."""
        options = {
            "--from": self.old or ["OLD.toml"],
            "--to": self.new or ["NEW.toml"],
            "--engines": [",".join(self.engines)] if self.engines else [],
            "--platform": [self.platform] if self.platform else [],
            "--use": self.use,
            "--tag": [EXHAUSTIVE] * self.exhaustive,
        }
        return ("crossberg", "upgrade", *_flatten_options(options))

    def format_command(self, secrets: Sequence[str]) -> str:
        """Return the command line of these options, without `secrets` and credentials in URLs."""
        options = {
            "--from": self.old,
            "--to": self.new,
            "--tag": self.tags,
            "--engines": [",".join(self.engines)] if self.engines else [],
            "--platform": [self.platform] if self.platform else [],
            "--use": self.use,
            "--baseline": [str(self.baseline)] if self.baseline else [],
            "--findings": list(map(str, self.findings)),
            "--deadline": [f"{self.timeout_seconds:g}"] * (self.timeout_seconds != DEFAULT_TIMEOUT_SECONDS),
            "--out": [str(self.output_directory)],
        }
        arguments = [*self.selectors, *_flatten_options(options), *["--no-reduce"] * (not self.reduce)]
        all_secrets = (*secrets, *find_secrets(arguments))
        return shlex.join(["crossberg", "upgrade", *(redact_secrets(argument, all_secrets) for argument in arguments)])


def _flatten_options(options: Mapping[str, Sequence[str]]) -> list[str]:
    return [argument for option, values in options.items() for value in values for argument in (option, value)]


@dataclass(frozen=True)
class ProgressCallbacks:
    """How an upgrade check reports its progress."""

    log: Callable[[str], None]
    consume_cells: Callable[[Iterable[Cell], int], None]  # receives the cells and their expected count
