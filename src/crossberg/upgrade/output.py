"""The output directory of an upgrade check."""

from contextlib import AbstractContextManager
from pathlib import Path

from crossberg.errors import UsageError
from crossberg.report.diff.answer import UpgradeAnswer
from crossberg.report.diff.answer_views import render_answer_markdown, render_answer_text
from crossberg.report.diff.runs import Diff
from crossberg.report.diff.upgrades import BACK, CONTROL, FORWARD, NEW, OLD
from crossberg.report.diff.views import RENDERERS
from crossberg.session import lock_and_clear_directory
from crossberg.upgrade.checkpoint import CHECKPOINT_FILE

_MARKER_FILE = ".crossberg-upgrade"
_DIFF_FILES = {output_format: f"diff.{output_format}" for output_format in ("md", "html", "json")}
_ANSWER_RENDERERS = {"answer.md": render_answer_markdown, "answer.txt": render_answer_text}


def lock_upgrade_directory(
    output_directory: Path, baseline: Path | None, is_second_step: bool
) -> AbstractContextManager[None]:
    """Return a context manager that locks `output_directory` and clears the outputs of an earlier check.

    The second step of a check keeps the runs of its first step.

    Raises:
        UsageError: If that would remove `baseline`, files that no check wrote, or a first step that is not verified.
    """
    names = (NEW, FORWARD, BACK, *_DIFF_FILES.values(), *_ANSWER_RENDERERS, *(() if is_second_step else (OLD, CONTROL)))
    paths = [output_directory / name for name in names]
    is_marked = (output_directory / _MARKER_FILE).exists()
    if output_directory.is_file() or (any(path.exists() for path in paths) and not is_marked):
        raise UsageError(f"--out {output_directory} has files that no upgrade check wrote. Use a different --out.")
    if baseline and any(baseline.resolve().is_relative_to(path.resolve()) for path in paths):
        raise UsageError(f"--out {output_directory} would overwrite --baseline {baseline}. Use a different --out.")
    if not is_second_step and (output_directory / CHECKPOINT_FILE).exists():
        raise UsageError(
            f"--out {output_directory} has an unverified first step. "
            "Verify it with only --to, or use a different --out."
        )
    return lock_and_clear_directory(output_directory, _MARKER_FILE, names)


def write_diff(output_directory: Path, diff: Diff, answer: UpgradeAnswer) -> None:
    """Write `diff` with `answer` as Markdown, HTML and JSON, and `answer` alone as Markdown and text."""
    for output_format, name in _DIFF_FILES.items():
        (output_directory / name).write_text(RENDERERS[output_format](diff, answer), encoding="utf-8")
    for name, render_answer in _ANSWER_RENDERERS.items():
        (output_directory / name).write_text(render_answer(answer), encoding="utf-8")
