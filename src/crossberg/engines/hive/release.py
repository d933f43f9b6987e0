"""The version checks shared by Hive's client and dialect."""

from crossberg.components.instance import Endpoint
from crossberg.engines.releases import get_release


def is_hive_2(endpoint: Endpoint) -> bool:
    return get_release(endpoint.instance) < (3,)


def is_hive_4(endpoint: Endpoint) -> bool:
    """Return whether the server is Hive 4 or later, which has its own Iceberg storage handler."""
    return get_release(endpoint.instance) >= (4,)
