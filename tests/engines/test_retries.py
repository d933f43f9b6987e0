"""Which failures the clients retry, and what they raise when the attempts run out."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from crossberg.engines.client import EngineError
from crossberg.engines.hive_family import session as hive_session
from crossberg.engines.presto_family.session import Session


class QueryError(Exception):
    error_type, failure_info, message = "INTERNAL_ERROR", None, "failed"

    def __init__(self, error_name):
        self.error_name = error_name


def create_presto_session(*outcomes):
    cursor = Mock(description=[("n", "integer")])
    cursor.execute.return_value.fetchall.side_effect = outcomes
    return Session("Presto", SimpleNamespace(cursor=lambda: cursor), QueryError)


def test_presto_read_is_retried_after_task_mismatch():
    session = create_presto_session(*[QueryError("REMOTE_TASK_MISMATCH")] * 3, [[1]])
    assert session.execute("SELECT 1", "sql").rows == [[1]]


@pytest.mark.parametrize(
    ("statement", "error_name", "expected_error", "attempt_count"),
    [
        ("SELECT 1", "REMOTE_TASK_MISMATCH", ConnectionError, 4),
        ("INSERT INTO t VALUES 1", "REMOTE_TASK_MISMATCH", ConnectionError, 1),
        ("SELECT 1", "NOT_SUPPORTED", EngineError, 1),
    ],
)
def test_presto_attempts_are_limited(statement, error_name, expected_error, attempt_count):
    session = create_presto_session(*[QueryError(error_name)] * 5)
    with pytest.raises(expected_error, match=error_name):
        session.execute(statement, "sql")
    assert session.cursor.execute.call_count == attempt_count


@pytest.mark.parametrize(("empty_poll_count", "expected_error"), [(2, EngineError), (1000, ConnectionError)])
def test_hive_polls_for_delayed_error_message(monkeypatch, empty_poll_count, expected_error):
    state = hive_session.ttypes.TOperationState.ERROR_STATE
    messages = [None] * empty_poll_count + ["the statement failed"]
    connection = Mock()
    connection.cursor().poll.side_effect = [SimpleNamespace(operationState=state, errorMessage=m) for m in messages]
    monkeypatch.setattr(hive_session.transport, "connect", lambda *_: connection)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with pytest.raises(expected_error, match="statement failed"):
        hive_session.HiveServerSession(None).execute("SELECT 1")
