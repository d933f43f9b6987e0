import json
import shutil

import msgspec
import pytest

from crossberg.results import runfile


@pytest.fixture
def shard(workspace):
    def run_shard(part, *arguments, engines="honest", out=None):
        out = out or f"shard-{part[0]}"
        code, output = workspace.run_cli(
            "run", "scenarios.py", "--engines", engines, "--no-reduce", "--shard", part, "--out", out, *arguments
        )
        assert code in (0, 1), output
        return code

    return run_shard


def rewrite_run_file(file, change):
    records = [json.loads(line) for line in file.read_text().splitlines()]
    change(records)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_merged_shards_equal_unsharded_run_with_empty_shard(workspace, shard):
    codes = [shard(f"{n}/3", engines="honest,refuser") for n in (1, 2, 3)]
    assert (codes, runfile.read(workspace.directory / "shard-3").cells) == ([1, 0, 0], [])
    whole_code, _ = workspace.run_scenarios("honest,refuser", "scenarios.py", "--no-reduce")
    code, output = workspace.run_cli("merge", "shard-3", "shard-1/run.jsonl", "shard-2", "--out", "all")
    whole, merged = (runfile.read(workspace.directory / name) for name in ("crossberg-out", "all"))

    def get_comparable_fields(results):
        return msgspec.structs.replace(results.run, started=""), {c.id: c.outcomes for c in results.cells}

    assert get_comparable_fields(merged) == get_comparable_fields(whole)
    assert (code, whole_code, merged.incomplete, len(merged.cells)) == (1, 1, None, 12)
    assert "DELETE is not supported" in output and "only shard" not in output
    assert "mini/delete" in (workspace.directory / "all/report.html").read_text()


def test_merge_rejects_missing_duplicate_or_foreign_shard(workspace, shard):
    shard("1/2"), shard("2/2"), shard("2/3", out="of-three"), shard("2/2", "--tag=exhaustive", out="thorough")
    shard("2/2", engines="honest,twin", out="wider")
    shutil.copytree(workspace.directory / "shard-1", workspace.directory / "again")
    workspace.run_scenarios("honest", "scenarios.py")
    workspace.write_file("edited.py", (workspace.directory / "scenarios.py").read_text().replace("2.5", "3.5"))
    workspace.run_cli("run", "edited.py", "--engines=honest", "--shard=2/2", "--out=edited")
    expected_errors = {
        (): "missing shard: 2/2",
        ("shard-2", "again"): "shard 1/2 is given twice: shard-1 and again",
        ("of-three",): "number of shards: 2 against 3",
        ("thorough",): 'selection: ["scenarios.py"] against ["--tag exhaustive","scenarios.py"]',
        ("wider",): 'engines: ["honest"] against ["honest","twin"]',
        ("edited",): "suite revision: ",
        ("crossberg-out",): "crossberg-out is a whole run",
        ("nowhere",): "cannot read nowhere",
    }
    for others, cause in expected_errors.items():
        code, output = workspace.run_cli("merge", "shard-1", *others, "--out", "all")
        assert (code, cause in output) == (2, True), output
    assert not (workspace.directory / "all").exists()
    code, output = workspace.run_cli("merge", "shard-1", "shard-2", "--out", "shard-2")
    assert (code, "would overwrite a shard" in output) == (2, True)
    assert workspace.run_cli("merge", "shard-1", "shard-2")[0] == 0


@pytest.fixture
def merge_changed(two_shards, workspace):
    def merge_shards(change):
        rewrite_run_file(workspace.directory / "shard-2/run.jsonl", change)
        return workspace.run_cli("merge", "shard-1", "shard-2", "--out", "all")

    return merge_shards


@pytest.fixture
def two_shards(shard):
    shard("1/2"), shard("2/2")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r[0].update(catalog="rest"), 'catalog: "hive" against "rest"'),
        (lambda r: r[0].update(storage="s3"), 'storage: "file" against "s3"'),
        (lambda r: r[0]["instances"][0]["versions"].update(honest="2"), 'honest versions honest: "1" against "2"'),
        (lambda r: r[0]["instances"][0]["settings"].update(ansi="on"), 'honest settings ansi: none against "on"'),
        (
            lambda r: r[0]["findings"].append(
                {"id": "f", "engine": "honest", "verdict": "wrong", "kind": "bug", "reason": "So."}
            ),
            'finding f: none against "wrong, bug: So."',
        ),
        (lambda r: r.insert(1, r[1]), "is recorded 2 times, in shard-2"),
    ],
)
def test_merge_error_names_mismatched_field(merge_changed, change, cause):
    code, output = merge_changed(change)
    assert (code, cause in output) == (2, True), output


@pytest.mark.parametrize("lost", [slice(-1, None), slice(1, None), slice(1, 2)], ids=["end", "all", "one cell"])
def test_truncated_shard_makes_merged_run_incomplete(workspace, merge_changed, lost):
    code, output = merge_changed(lambda records: records.__delitem__(lost))
    assert (code, runfile.read(workspace.directory / "all").exit_code) == (3, 3)
    assert "Run shard 2/2 (shard-2) again: it stopped after" in output


def test_findings_problem_in_one_shard_fails_merged_run(merge_changed):
    code, output = merge_changed(lambda records: records[-1].update(problems=["finding f covers nothing"]))
    assert (code, "finding f covers nothing" in output) == (1, True)


def test_merge_accepts_different_checkout_directories(workspace, merge_changed):
    rewrite_run_file(
        workspace.directory / "shard-1/run.jsonl", lambda records: records[0].update(selection=["/ci/1/scenarios.py"])
    )
    assert merge_changed(lambda records: records[0].update(selection=["/ci/2/scenarios.py"]))[0] == 0
