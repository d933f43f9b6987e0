"""Serve gcp-storage-emulator with one bucket. Arguments: the host, the port and the bucket name.

The emulator targets Google's Python client. This script adds what Hadoop's connector and Trino also require.
"""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from gcp_storage_emulator import server
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.storage import Storage


class ObjectStorage(Storage):
    def _write_config_to_file(self) -> None:
        """Do nothing: the base method serializes the metadata of all objects on every change."""

    def _object_path(self, bucket_name: str, file_name: str) -> str:
        """Keep the directory marker `a/` distinct from the object `a`."""
        return f"{bucket_name}/{quote(file_name, safe='')}"

    def _bucket_soft_delete_retention_seconds(self, bucket_name: str) -> int:
        return 0


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def handle_exclusively(
    handler: Any, request: server.Request, response: server.Response, storage: ObjectStorage
) -> None:
    """Run `handler` under a lock, as the emulator has none. The body is read first, so slow clients block nobody."""
    _ = request.data
    with lock:
        handler(request, response, storage)
    if response.status == HTTPStatus.NOT_FOUND:  # Java's clients look for the reason in the body
        error = {"code": 404, "message": "Not Found", "errors": [{"domain": "global", "reason": "notFound"}]}
        response.json({"error": error})


def backdate_object(request: server.Request, response: server.Response, storage: ObjectStorage) -> None:
    """Set an object's timestamps, for orphan file scenarios. Not part of the GCS API."""
    timestamp = datetime.fromtimestamp(request.data["time"], UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    storage.get_file_obj(*request.data["path"].split("/", 1)).update(timeCreated=timestamp, updated=timestamp)


def grant_token(request: server.Request, response: server.Response, storage: ObjectStorage) -> None:
    response.json({"access_token": "crossberg", "token_type": "Bearer", "expires_in": 86400})


def write_service_account_key(token_uri: str) -> None:
    """Write the key of a dummy service account, since Trino requires credentials."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    account = {
        "type": "service_account",
        "client_id": "crossberg",
        "client_email": "crossberg@crossberg.invalid",
        "private_key_id": "crossberg",
        "private_key": key.decode(),
        "token_uri": token_uri,
    }
    Path("key.json").write_text(json.dumps(account))


host, port, bucket = sys.argv[1:]
lock = threading.Lock()
routes = (("/_backdate", {"POST": backdate_object}), ("/_token", {"POST": grant_token}), *server.HANDLERS)
server.HANDLERS = [
    # The emulator's patterns reject names that end in a slash.
    (
        pattern.replace(".*[^/]+", ".+"),
        {method: partial(handle_exclusively, handler) for method, handler in handlers.items()},
    )
    for pattern, handlers in routes
]
logging.disable(logging.WARNING)
objects = ObjectStorage(use_memory_fs=True)
create_bucket(bucket, objects)
write_service_account_key(f"http://{host}:{port}/_token")
Server((host, int(port)), partial(server.RequestHandler, objects)).serve_forever()
