"""The Trino client, based on the trino package. Values stay in their wire format."""

from functools import partial

import trino

from crossberg.components.instance import Endpoint
from crossberg.engines.presto_family import session
from crossberg.engines.presto_family.loopback import LoopbackSession


def connect(endpoint: Endpoint, zone: str) -> session.Session:
    arguments = session.get_connection_arguments(endpoint, trino.auth)
    if not endpoint.instance.access:
        arguments["http_session"] = LoopbackSession()
    connection = trino.dbapi.Connection(**arguments, timezone=zone)
    return session.Session("Trino", connection, trino.exceptions.TrinoQueryError, legacy_primitive_types=True)


identify = partial(session.identify, connect)
