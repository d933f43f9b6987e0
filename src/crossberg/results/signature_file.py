"""Read and write the generated signature file, which lists the outcomes that each finding covers."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from crossberg.errors import UsageError
from crossberg.judge.verdicts import Blame, Verdict


class SignatureRecord(msgspec.Struct, frozen=True, tag_field="record", tag="pin"):
    finding: str
    scenario: str
    writer: str
    reader: str | None
    seen_on: list[str]  # environment labels, each with the versions of all participants
    signatures: dict[str, str]  # by probe


class ReproRecord(msgspec.Struct, frozen=True, tag_field="record", tag="repro", omit_defaults=True):
    """A reduced repro, cached so that a known cause is not reduced again in every run."""

    finding: str
    engine: str  # the engine that fails
    text: str
    # The failure that a replay of `text` showed. They are absent until `findings reduce` has confirmed it.
    verdict: Verdict | None = None
    blame: Blame | None = None
    signature: str | None = None


def get_signature_file_path(findings_file: Path) -> Path:
    return findings_file.with_suffix(".signatures.jsonl")


def read_signature_file(findings_file: Path) -> list[SignatureRecord | ReproRecord]:
    path, decoder = get_signature_file_path(findings_file), msgspec.json.Decoder(SignatureRecord | ReproRecord)
    records = []
    for line_number, line in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
        try:
            records += [decoder.decode(line)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise UsageError(f"{path}:{line_number}: {error}; `crossberg findings record` writes this file") from None
    return records


def replace_file(path: Path, content: bytes) -> None:
    """Replace the content of `path` atomically."""
    temporary_path = path.resolve().with_name(f"{path.name}.tmp")
    temporary_path.write_bytes(content)
    temporary_path.replace(path.resolve())


def encode_records(records: Iterable[SignatureRecord | ReproRecord]) -> bytes:
    return b"".join(sorted(msgspec.json.encode(record, order="deterministic") + b"\n" for record in records))


def write_signature_file(findings_file: Path, records: Iterable[SignatureRecord | ReproRecord]) -> None:
    replace_file(get_signature_file_path(findings_file), encode_records(records))
