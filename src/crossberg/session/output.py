"""Lock, replace and restore the output directory of a run."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from crossberg.errors import UsageError
from crossberg.results import runfile
from crossberg.results.runfile import RUN_FILE, Results

REPORT_FILE = "report.html"
LOG_DIRECTORY = "logs"
_MARKER_FILE = ".crossberg"


@contextmanager
def lock_output_directory(
    output_directory: Path, resume: bool = False, extra_outputs: tuple[str, ...] = ()
) -> Iterator[Path]:
    """Lock and yield `output_directory`, or a numbered subdirectory of it while another run has the lock.

    An earlier run file and its report stay until `replace_run_file` is called. A `UsageError` before that also
    restores the logs.

    Args:
        output_directory: The directory, which is created if necessary.
        resume: Raise instead of using a subdirectory if another run has the lock.
        extra_outputs: Entries that the caller replaces, in addition to the run file, the report and the logs.

    Raises:
        UsageError: If one of the outputs exists in a directory that has no marker file of an earlier run.
    """
    output_names = (RUN_FILE, REPORT_FILE, LOG_DIRECTORY, *extra_outputs)
    existing_names = [name for name in output_names if (output_directory / name).exists()]
    if output_directory.is_file() or (existing_names and not (output_directory / _MARKER_FILE).exists()):
        path = output_directory.joinpath(*existing_names[:1])
        raise UsageError(f"{path} was not written by a run and would be overwritten. Use a different --out.")
    with _lock_directory(output_directory, _MARKER_FILE) as is_locked:
        if not is_locked:
            if resume:
                raise UsageError(f"Cannot --resume: the run in {output_directory} is still in progress")
            with lock_output_directory(output_directory / "2", extra_outputs=extra_outputs) as subdirectory:
                yield subdirectory
            return
        earlier_version = _get_run_file_version(output_directory)
        with _back_up_paths(output_directory, [LOG_DIRECTORY]) as backup:
            try:
                yield output_directory
            except UsageError:
                if _get_run_file_version(output_directory) == earlier_version:
                    _remove_paths(output_directory, [LOG_DIRECTORY])
                    _copy_missing_paths(backup, output_directory, [LOG_DIRECTORY])
                raise


@contextmanager
def lock_and_clear_directory(directory: Path, marker_name: str, names: Sequence[str]) -> Iterator[None]:
    """Lock a `directory` that holds several runs, and remove its entries `names`.

    The entries are restored after a `UsageError`, and after any failure before one of them has a new run file.

    Raises:
        UsageError: If another process has the lock.
    """
    with _lock_directory(directory, marker_name) as is_locked:
        if not is_locked:
            raise UsageError(f"Another crossberg process is writing to {directory}. Use a different --out.")
        with _back_up_paths(directory, names) as backup:
            _remove_paths(directory, names)
            try:
                yield
            except UsageError:
                _remove_paths(directory, names)
                _copy_missing_paths(backup, directory, names)
                raise
            except BaseException:
                if not any((directory / name / RUN_FILE).exists() for name in names):
                    _copy_missing_paths(backup, directory, names)  # the new logs stay, to explain the failure
                raise


@contextmanager
def _lock_directory(directory: Path, marker_name: str) -> Iterator[bool]:
    """Create `directory` with its marker file, lock it, and yield False if another process has the lock.

    After a `UsageError`, whatever this function created is removed, unless the block has added files.
    """
    marker, lock_path = directory / marker_name, directory / f"{marker_name}.lock"
    created = [path for path in (lock_path, marker, directory, *directory.parents) if not path.exists()]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if marker in created:
            marker.touch()
        lock = FileLock(lock_path).acquire(blocking=False)
    except Timeout:
        lock = None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"Cannot write to {directory}: {error.strerror}. Use a different --out.") from None
    if lock is None:
        yield False
        return
    entries = set(directory.iterdir())
    try:
        with lock:
            yield True
    except UsageError:
        if set(directory.iterdir()) <= entries:
            for path in created:
                with suppress(OSError):  # another process may have put files into a new parent directory
                    path.rmdir() if path.is_dir() else path.unlink()
        raise


@contextmanager
def _back_up_paths(directory: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a temporary directory with copies of the entries `names` of `directory`."""
    with TemporaryDirectory(prefix="crossberg-") as backup:
        _copy_missing_paths(directory, Path(backup), names)
        yield Path(backup)


def _copy_missing_paths(source: Path, destination: Path, names: Iterable[str]) -> None:
    """Copy the entries `names` of `source` recursively, without overwriting a file in `destination`."""
    for name in names:
        if (source / name).is_dir():
            (destination / name).mkdir(exist_ok=True)
            _copy_missing_paths(source / name, destination / name, [path.name for path in (source / name).iterdir()])
        elif (source / name).is_file() and not (destination / name).exists():
            shutil.copy2(source / name, destination / name)


def _remove_paths(directory: Path, names: Iterable[str]) -> None:
    """Remove the entries `names` of `directory`, if they exist."""
    for path in (directory / name for name in names):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def _get_run_file_version(directory: Path) -> tuple[int, int] | None:
    """Return a value that changes when the run file in `directory` is written, or None if there is no such file."""
    with suppress(FileNotFoundError):
        status = (directory / RUN_FILE).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def replace_run_file(directory: Path, results: Results) -> None:
    """Write the run file, and remove the report of the run that it replaces."""
    runfile.write_results(directory, results)
    (directory / REPORT_FILE).unlink(missing_ok=True)


def write_run_output(directory: Path, results: Results) -> None:
    """Write `results` as the run file in `directory`, and render its report."""
    replace_run_file(directory, results)
    write_report(directory)


def write_report(output_directory: Path) -> None:
    """Render the run file in `output_directory` as an HTML report next to it."""
    from crossberg.report import html

    (output_directory / REPORT_FILE).write_text(html.render_html(runfile.read(output_directory)), encoding="utf-8")
