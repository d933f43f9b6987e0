"""The file in which the first step of an upgrade check describes its tables for the second step.

The steps may run days apart on different releases of crossberg, so the file's keys, including those of
`TableCheckpoint`, are renamed or removed only together with a change of `_FORMAT`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import msgspec

from crossberg.errors import UsageError
from crossberg.executor import TableCheckpoint
from crossberg.language.scenario import Variant
from crossberg.scheduler import Job, compute_suite_revision
from crossberg.upgrade.migration_jobs import create_migration_variant

CHECKPOINT_FILE = "left-behind.json"
_FORMAT = 1


class _FormatHeader(msgspec.Struct, frozen=True):
    format: int = 1  # the first releases wrote format 1 without this key


class UpgradeCheckpoint(_FormatHeader, frozen=True, kw_only=True):
    """The content of `CHECKPOINT_FILE`."""

    selectors: list[str]
    tags: list[str]
    suite_revision: str = msgspec.field(name="revision")  # the digest of the tables' plans
    # The second step drops this namespace, so only a generated name is accepted.
    namespace: Annotated[str, msgspec.Meta(pattern=r"^([\w-]+\.)*crossberg_[0-9a-f]+$")] | None
    tables: list[tuple[str, str, TableCheckpoint]]  # variant id, writer, table
    command: str | None = None  # of the first step, without secrets

    @classmethod
    def from_jobs(
        cls, selectors: Sequence[str], tags: Sequence[str], namespace: str | None, jobs: Sequence[Job], command: str
    ) -> Self:
        return cls(
            format=_FORMAT,
            selectors=list(selectors),
            tags=list(tags),
            suite_revision=compute_suite_revision(job.variant for job in jobs),
            namespace=namespace,
            tables=[(job.variant.id, job.writer, job.checkpoint) for job in jobs if job.checkpoint],
            command=command,
        )

    def create_jobs(self, variants: Sequence[Variant]) -> list[Job]:
        """Create the jobs that continue with the stored tables.

        Raises:
            UsageError: If the plans of `variants` are not those that built the tables.
        """
        stored_ids = {variant_id for variant_id, _, _ in self.tables}
        variants_by_id = {
            variant.id: create_migration_variant(variant) for variant in variants if variant.id in stored_ids
        }
        if (suite_revision := compute_suite_revision(variants_by_id.values())) != self.suite_revision:
            raise UsageError(
                f"The scenarios have changed since the first step (revision {self.suite_revision}, now "
                f"{suite_revision}). Use the crossberg version and the scenario files of the first step."
            )
        return [Job(variants_by_id[variant_id], writer, (writer,), table) for variant_id, writer, table in self.tables]


def write_checkpoint(output_directory: Path, checkpoint: UpgradeCheckpoint) -> None:
    (output_directory / CHECKPOINT_FILE).write_bytes(msgspec.json.encode(checkpoint))


def read_checkpoint(output_directory: Path) -> UpgradeCheckpoint:
    """Read the checkpoint in `output_directory`, and raise UsageError if it is missing, invalid or too new."""
    path = output_directory / CHECKPOINT_FILE
    try:
        content = path.read_bytes()
        if (file_format := msgspec.json.decode(content, type=_FormatHeader).format) != _FORMAT:
            raise UsageError(
                f"{path} has format {file_format}, but this version reads format {_FORMAT}. "
                "Use the crossberg version of the first step."
            )
        return msgspec.json.decode(content, type=UpgradeCheckpoint)
    except FileNotFoundError:
        raise UsageError(
            f"--out {output_directory} has no first step to verify. "
            f"Run `upgrade --from OLD.toml --out {output_directory}` first."
        ) from None
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is not a valid upgrade checkpoint: {error}") from None
