"""The Presto client, based on presto-python-client."""

from functools import partial

import prestodb

from crossberg.components.instance import Endpoint
from crossberg.engines.client import EngineError, Result
from crossberg.engines.presto.jdk_messages import convert_to_jdk_8_message
from crossberg.engines.presto_family import session
from crossberg.engines.presto_family.loopback import LoopbackSession


class _ManagedSession(session.Session):
    """A session on a server that the stack launched, whose signatures must not depend on the JDK that it chose."""

    def execute(self, text: str, interface: str) -> Result:
        try:
            return super().execute(text, interface)
        except EngineError as error:
            raise EngineError(convert_to_jdk_8_message(str(error))) from None


def connect(endpoint: Endpoint, zone: str) -> session.Session:
    arguments = session.get_connection_arguments(endpoint, prestodb.auth)
    arguments["http_headers"] |= {"X-Presto-Time-Zone": zone}
    connection = prestodb.dbapi.connect(**arguments)
    if endpoint.instance.access:
        return session.Session("Presto", connection, prestodb.exceptions.PrestoQueryError)
    connection._http_session = LoopbackSession()  # `connect` has no parameter for it
    return _ManagedSession("Presto", connection, prestodb.exceptions.PrestoQueryError)


identify = partial(session.identify, connect)
