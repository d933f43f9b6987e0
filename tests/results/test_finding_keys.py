from datetime import timedelta

import pytest

from crossberg.errors import UsageError
from crossberg.results.finding_index import FindingIndex
from crossberg.results.findings import get_today, read_findings
from crossberg.session import load_finding_index

FINDING = """\
[[finding]]
id = "early"
versions = { b = ["1"] }
verdict = "wrong"
kind = "bug"
reason = "It is early."
covers = [{ scenario = "s/*" }]
"""


@pytest.fixture
def write_finding(tmp_path):
    def write(text):
        (tmp_path / "findings.toml").write_text(text)
        return tmp_path / "findings.toml"

    return write


def test_every_shipped_finding_is_labelled():
    for finding in load_finding_index(()).findings.values():
        assert finding.impact and finding.exposure and finding.capabilities, finding.id
        assert finding.impact == "unsupported" or (finding.trigger and finding.consequence), finding.id


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FINDING + 'impact = "unsupported"', "verdict `wrong` allows only data-loss, wrong-result, ignored-setting"),
        (FINDING.replace("wrong", "refused") + 'impact = "wrong-result"', "verdict `refused` allows only"),
        (FINDING + 'impact = "dataloss"', "did you mean `data-loss`"),
        (FINDING + 'capabilities = ["add-colum"]', "unknown capability `add-colum`; did you mean `add-column`"),
        (FINDING + 'expires = "03/01/2030"', r"\$\.expires"),
        (FINDING.replace("wrong", "refused") + "intermittent = true", "Only a race may fail intermittently"),
        (FINDING.replace('scenario = "s/*"', 'probe = "*"') + "intermittent = true", "must name a `scenario`"),
    ],
)
def test_invalid_key_is_rejected_with_its_location(write_finding, text, message):
    with pytest.raises(UsageError, match=rf"findings\.toml:1: .*{message}"):
        read_findings(write_finding(text))


@pytest.mark.parametrize("value", ["2030-03-01", '"2030-03-01"'])
def test_waiver_reaches_the_note(write_finding, value):
    (finding,) = read_findings(write_finding(f'{FINDING}owner = "data-platform"\nexpires = {value}'))
    note = finding.to_note()
    assert (note.engine, note.owner, note.expires) == ("b", "data-platform", "2030-03-01")


@pytest.mark.parametrize(("age_days", "is_expired"), [(0, False), (1, True)])
def test_finding_holds_through_its_expiry_date(write_finding, age_days, is_expired):
    expires = get_today() - timedelta(age_days)
    problems = FindingIndex([write_finding(f'{FINDING}owner = "ann"\nexpires = {expires}')]).find_problems(None)
    assert any(f"expired on {expires}, and its owner is ann" in problem for problem in problems) == is_expired
