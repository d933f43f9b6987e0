"""Serve moto's Glue, with two validations that AWS Glue performs and moto omits.

Arguments: the host, the port, the warehouse, and the catalog id that every request must specify (or an empty string).
"""

import io
import json
import logging
import sys
import threading
from typing import Any

from moto.core import DEFAULT_ACCOUNT_ID
from moto.glue.models import glue_backends
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

host, port, warehouse, catalog_id = sys.argv[1:]
moto = create_backend_app("glue")
glue = glue_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
lock = threading.Lock()  # makes the version check and the table update atomic


@Request.application
def handle_request(request: Request) -> Response:
    action = request.headers.get("X-Amz-Target", "").removeprefix("AWSGlue.")
    if not action:
        return create_error_response("UnknownOperationException", "The request names no action")
    body = request.get_data()
    request.environ["wsgi.input"] = io.BytesIO(body)
    parameters = json.loads(body)
    if catalog_id and parameters.get("CatalogId") != catalog_id:
        return create_error_response("AccessDeniedException", f"{action} does not name the catalog {catalog_id}")
    with lock:
        if action == "UpdateTable" and is_stale(parameters):
            return create_error_response(
                "ConcurrentModificationException", "Update table failed due to concurrent modifications."
            )
        return Response.from_app(moto, request.environ, buffered=True)


def is_stale(update: dict[str, Any]) -> bool:
    """Return whether `VersionId` is outdated. Iceberg's commits rely on this check to avoid lost updates."""
    database = glue.databases.get(update["DatabaseName"])
    table = database and database.tables.get(update["TableInput"]["Name"])
    return bool(table) and update.get("VersionId") not in {None, table.as_dict()["VersionId"]}


def create_error_response(name: str, message: str) -> Response:
    return Response(json.dumps({"__type": name, "Message": message}), 400, mimetype="application/x-amz-json-1.1")


logging.getLogger("werkzeug").setLevel(logging.WARNING)
glue.create_database("default", {"Name": "default", "LocationUri": f"{warehouse}/default.db"})  # repros use it
make_server(host, int(port), handle_request, threaded=True).serve_forever()
