"""Serve moto with one bucket. Arguments: the host, the port and the bucket name."""

import io
import logging
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.s3.models import s3_backends
from werkzeug import Request, Response
from werkzeug.serving import make_server

host, port, bucket = sys.argv[1:]
moto = DomainDispatcherApplication(create_backend_app)
s3 = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
# moto is not thread-safe: a listing fails during a concurrent write, and conditional writes are not atomic.
lock = threading.Lock()


@Request.application
def handle_request(request: Request) -> Response:
    request.environ["wsgi.input"] = io.BytesIO(request.get_data())  # a slow client must not hold the lock
    with lock:
        if request.path == "/_backdate":
            return backdate_object(request.get_json())
        return Response.from_app(moto, request.environ, buffered=True)


def backdate_object(parameters: dict[str, Any]) -> Response:
    """Set an object's modification time, for orphan file scenarios. Not part of the S3 API."""
    key = s3.get_object(*parameters["path"].split("/", 1))
    key.last_modified = datetime.fromtimestamp(parameters["time"], UTC).replace(tzinfo=None)
    return Response()


logging.getLogger("werkzeug").setLevel(logging.WARNING)
s3.create_bucket(bucket, "us-east-1")
make_server(host, int(port), handle_request, threaded=True).serve_forever()
