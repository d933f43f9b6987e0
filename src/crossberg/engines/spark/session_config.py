"""The address and settings of a Spark session, for the harness's client and for a test's own. Imports no pyspark."""

import uuid
from urllib.parse import quote

from crossberg.components.backends import expand_catalog_prefix
from crossberg.components.instance import Endpoint


def get_instance_settings(endpoint: Endpoint) -> dict[str, str]:
    """Return the session settings of an attached Spark. A launched one has them in its configuration."""
    if not endpoint.instance.access:
        return {}
    return expand_catalog_prefix([f"spark.sql.catalog.{endpoint.catalog}."], endpoint.settings)


def format_connection_string(endpoint: Endpoint) -> str:
    config = endpoint.get_connection_config("sc")
    session_options = {"session_id": uuid.uuid4(), "use_ssl": config.tls, "user_id": config.user, "token": config.token}
    if endpoint.secret:  # pyspark's `token` would turn TLS on
        session_options |= {"token": None, "authorization": f"Bearer {endpoint.secret}"}
    parameters = (
        f";{key}={quote(str(value), safe='')}" for key, value in (config.options | session_options).items() if value
    )
    return f"{config.origin}/{''.join(parameters)}"
