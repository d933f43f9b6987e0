"""Open the file system of a warehouse from Iceberg catalog properties."""

import os
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from pyarrow import fs

from crossberg.components.backends import CA_BUNDLE
from crossberg.errors import StackError, UsageError
from crossberg.inspector.errors import LoginRefusedError
from crossberg.redaction import find_secrets, redact_secrets

_SCHEME_ALIASES = {"": "file", "s3a": "s3", "s3n": "s3"}
_TIMEOUT_SECONDS = 120
# Arrow raises only OSError, whose text has S3's error code or the error number of libcurl.
_LOGIN_FAILURES = {
    r"Expired_?Token|TokenRefreshRequired": "the session token has expired",
    r"Invalid_?Token": "the session token is invalid",
    r"Invalid_?Access_?Key_?Id": "the access key is unknown, or needs its `s3.session-token`",
    r"Signature_?Does_?Not_?Match": "the secret key is wrong",
    r"curlCode: 60\b": "its certificate is not trusted; set `ca` in [catalog]",
}
_ACCESS_HINT = (
    ". Check the store's keys, or ask a REST catalog for them with the property "
    '"header.X-Iceberg-Access-Delegation" = "vended-credentials"'
)


def get_store_scheme(location: str) -> str:
    """Return the normalized scheme of `location`, such as `s3` for `s3a://`."""
    scheme = urlsplit(location).scheme
    return _SCHEME_ALIASES.get(scheme, scheme)


def open_filesystem(warehouse: str, properties: Mapping[str, str]) -> fs.FileSystem:
    """Open the file system of `warehouse`. Settings absent from `properties` come from the cloud SDK's defaults."""
    match get_store_scheme(warehouse):
        case "file":
            return fs.LocalFileSystem()
        case "s3":
            return _open_s3(properties)
        case "gs":
            return _open_gcs(properties)
        case "hdfs":
            return _open_hdfs(warehouse, properties)
    raise UsageError(f"cannot read the warehouse {warehouse}; its scheme must be file, s3, s3a, gs or hdfs")


def translate_store_error(error: Exception, properties: Mapping[str, str]) -> StackError:
    """Convert the `error` of a file system, without the secrets of its `properties`."""
    message = redact_secrets(str(error), tuple(find_secrets(dict(properties))))
    for pattern, cause in _LOGIN_FAILURES.items():
        if re.search(pattern, message, re.IGNORECASE):
            return LoginRefusedError(f"cannot log in to the store: {cause}: {message}")
    hint = _ACCESS_HINT if "AWS Error ACCESS_DENIED" in message else ""
    return StackError(f"cannot use the warehouse: {message}{hint}")


def _open_s3(properties: Mapping[str, str]) -> fs.FileSystem:
    endpoint = properties.get("s3.endpoint")
    if endpoint and urlsplit(endpoint).hostname == "127.0.0.1":
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # the SDK has no other switch for it
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=properties.get("client.region"),
        access_key=properties.get("s3.access-key-id"),
        secret_key=properties.get("s3.secret-access-key"),
        session_token=properties.get("s3.session-token"),
        force_virtual_addressing=properties.get("s3.path-style-access") == "false",
        tls_ca_file_path=properties.get(CA_BUNDLE),
        request_timeout=_TIMEOUT_SECONDS,
        allow_delayed_open=True,  # a small file is one request, not a multipart upload
    )


def _open_gcs(properties: Mapping[str, str]) -> fs.FileSystem:
    host, token = urlsplit(properties.get("gcs.service.host", "")), properties.get("gcs.oauth2.token")
    return fs.GcsFileSystem(
        endpoint_override=host.netloc or None,
        scheme=host.scheme or None,
        anonymous=properties.get("gcs.no-auth") == "true",
        access_token=token,
        credential_token_expiration=datetime.now() + timedelta(days=1) if token else None,  # the server checks it
        project_id=properties.get("gcs.project-id"),
        retry_time_limit=timedelta(seconds=15),  # the default is 15 minutes
    )


def _open_hdfs(warehouse: str, properties: Mapping[str, str]) -> fs.FileSystem:
    if "hdfs.web-uri" not in properties:  # Hadoop's own client, through libhdfs
        return fs.FileSystem.from_uri(warehouse)[0]
    from fsspec.implementations.webhdfs import WebHDFS  # type: ignore[import-untyped]

    web = urlsplit(properties["hdfs.web-uri"])
    client = WebHDFS(
        web.hostname,
        web.port,
        user=properties.get("hdfs.user"),
        use_https=web.scheme == "https",
        skip_instance_cache=True,
    )
    return fs.PyFileSystem(fs.FSSpecHandler(client))
