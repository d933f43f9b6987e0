"""TLS gateways that add logins to the REST servlet and to moto, which check none themselves."""

import hashlib
import json
import re
import runpy
import secrets
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from crossberg.redaction import encode_basic_auth

tls_proxies = runpy.run_path(str(Path(__file__).with_name("tls_proxies.py")))

CLIENT_ID, CLIENT_SECRET, SCOPE = "ci", "client-secret:7f3a91", "lake:write"
PARENT_NAMESPACE = "team-a"  # the only one in which the client may create a namespace
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/[^,]+, *SignedHeaders=([^,]+), *Signature=(\w+)")
_HOP_HEADERS = {"content-length", "transfer-encoding", "connection", "expect", "accept-encoding", "date", "server"}


@dataclass(frozen=True)
class SessionKeys:
    access_key: str
    secret_key: str
    token: str
    prefix: str  # BUCKET/KEY; nothing outside it is accessible
    expiry_time: float

    @property
    def properties(self):
        return {
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
            "s3.session-token": self.token,
        }


@dataclass
class SecuredLake:
    ca: Path
    addresses: dict = field(default_factory=dict)
    vends_keys: bool = True
    is_client_revoked: bool = False
    token_lifetime: int = 3600
    token_expiry_times: dict = field(default_factory=dict)
    session_keys: dict = field(default_factory=dict)

    def issue_keys(self, prefix="", lifetime=3600):
        access_key = f"ASIA{secrets.token_hex(8).upper()}"
        keys = SessionKeys(access_key, secrets.token_hex(20), secrets.token_hex(32), prefix, time.time() + lifetime)
        self.session_keys[access_key] = keys
        return keys

    def list_secrets(self):
        key_values = (value for keys in self.session_keys.values() for value in keys.properties.values())
        return [CLIENT_SECRET, *self.token_expiry_times, *key_values]


class _Gateway(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    lake: SecuredLake
    backend: str

    def handle_request(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            self.body = b""
            while size := int(self.rfile.readline(), 16):
                self.body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.create_response()
        self.send_response(status)
        for name, value in headers.items():
            if name.lower() not in _HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", headers.get("Content-Length", 0) if self.command == "HEAD" else len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_request

    def forward_request(self):
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _HOP_HEADERS}
        with closing(HTTPConnection(urlsplit(self.backend).netloc)) as connection:
            connection.request(self.command, self.path, self.body, headers)
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()

    def log_message(self, *_):
        pass


def _create_json_response(status, document):
    return status, {"Content-Type": "application/json"}, json.dumps(document).encode()


class _TokenEndpoint(_Gateway):
    """Allows only the client credentials grant, as most identity providers do."""

    def create_response(self):
        form = dict(parse_qsl(self.body.decode()))
        basic_auth = f"Basic {encode_basic_auth(CLIENT_ID, CLIENT_SECRET)}"
        if form.get("grant_type") != "client_credentials":
            return _create_json_response(400, {"error": "unsupported_grant_type"})
        is_known_client = (form.get("client_id"), form.get("client_secret")) == (CLIENT_ID, CLIENT_SECRET)
        if self.lake.is_client_revoked or not (is_known_client or self.headers["Authorization"] == basic_auth):
            description = f"{form.get('client_secret')} is wrong"
            return _create_json_response(401, {"error": "invalid_client", "error_description": description})
        if form.get("scope") != SCOPE:
            return _create_json_response(400, {"error": "invalid_scope"})
        token, lifetime = secrets.token_hex(16), self.lake.token_lifetime
        self.lake.token_expiry_times[token] = time.time() + lifetime
        return _create_json_response(200, {"access_token": token, "token_type": "bearer", "expires_in": lifetime})


class _CatalogGateway(_TokenEndpoint):
    """Requires a valid token, and vends keys for a table's directory on request. It echoes a rejected token."""

    def create_response(self):
        if self.path == "/v1/oauth/tokens" and self.lake.addresses["oauth2-server-uri"].endswith(self.path):
            return super().create_response()
        authorization = self.headers.get("Authorization", "")
        if self.lake.token_expiry_times.get(authorization.removeprefix("Bearer "), 0) < time.time():
            return self._create_error(401, "NotAuthorizedException", f"{authorization} is not valid")
        is_new_namespace = (self.command, self.path) == ("POST", "/v1/namespaces")
        if is_new_namespace and json.loads(self.body)["namespace"][:-1] != [PARENT_NAMESPACE]:
            return self._create_error(403, "ForbiddenException", f"create namespaces only in {PARENT_NAMESPACE}")
        status, headers, body = self.forward_request()
        if self.path.startswith("/v1/config"):  # most catalogs separate levels only by %1F
            return _create_json_response(status, json.loads(body) | {"overrides": {}})
        requests_keys = self.lake.vends_keys and "vended-credentials" in self.headers.get(
            "X-Iceberg-Access-Delegation", ""
        )
        if status != 200 or not requests_keys or "/tables" not in self.path or b'"table-uuid"' not in body:
            return status, headers, body
        document = json.loads(body)
        location = document["metadata"]["location"]
        keys = self.lake.issue_keys(location.removeprefix("s3://"))
        config = keys.properties | {"s3.session-token-expires-at-ms": str(int(keys.expiry_time * 1000))}
        store = {
            "s3.endpoint": self.lake.addresses["s3.endpoint"],
            "s3.path-style-access": "true",
            "client.region": "us-east-1",
        }
        config |= store
        credentials = {"config": config, "storage-credentials": [{"prefix": location, "config": config}]}
        return _create_json_response(200, document | credentials)

    def _create_error(self, status, type_name, message):
        return _create_json_response(status, {"error": {"code": status, "type": type_name, "message": message}})


class _StoreGateway(_Gateway):
    """Verifies the signature, the session token, its expiry and its prefix, and fails with S3's error codes."""

    def create_response(self):
        if not (error := self._find_error()):
            return self.forward_request()
        status, code = error
        return status, {}, f"<Error><Code>{code}</Code><Message>Rejected.</Message></Error>".encode()

    def _find_error(self):
        if not (match := _AUTHORIZATION.fullmatch(self.headers.get("Authorization", ""))):
            return 403, "AccessDenied"
        access_key, signed_headers, signature = match.groups()
        keys, token = self.lake.session_keys.get(access_key), self.headers["X-Amz-Security-Token"]
        if not keys or not token:
            return 403, "InvalidAccessKeyId"
        if token != keys.token:
            return 400, "InvalidToken"
        if keys.expiry_time < time.time():
            return 400, "ExpiredToken"
        if signature != self._compute_signature(keys, signed_headers):
            return 403, "SignatureDoesNotMatch"
        return None if all(path.startswith(keys.prefix) for path in self._list_paths()) else (403, "AccessDenied")

    def _compute_signature(self, keys, signed_headers):
        path, _, query = self.path.partition("?")
        parameters = sorted(f"{k}={quote(v, safe='')}" for k, v in parse_qsl(query, keep_blank_values=True))
        headers = "".join(f"{name}:{','.join(self.headers.get_all(name))}\n" for name in signed_headers.split(";"))
        payload_hash = self.headers["X-Amz-Content-SHA256"] or hashlib.sha256(self.body).hexdigest()
        canonical_request = "\n".join((self.command, path, "&".join(parameters), headers, signed_headers, payload_hash))
        request = AWSRequest()
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(keys.access_key, keys.secret_key), "s3", "us-east-1")
        return signer.signature(signer.string_to_sign(request, canonical_request), request)

    def _list_paths(self):
        path, _, query = self.path.partition("?")
        bucket, _, key = unquote(path[1:]).partition("/")
        deleted_keys = re.findall("<Key>(.*?)</Key>", self.body.decode()) if query.startswith("delete") else []
        return [f"{bucket}/{key}" for key in deleted_keys or [key or dict(parse_qsl(query)).get("prefix", "")]]


@contextmanager
def open_secured_lake(properties, directory):
    """Yield the gateways of the launched catalog and store that have `properties`."""
    lake = SecuredLake(tls_proxies["create_certificate"](directory, "private"))
    with ExitStack() as servers:
        for name, gateway in (
            ("oauth2-server-uri", _TokenEndpoint),
            ("uri", _CatalogGateway),
            ("s3.endpoint", _StoreGateway),
        ):
            handler = type(gateway.__name__, (gateway,), {"lake": lake, "backend": properties.get(name)})
            port = servers.enter_context(tls_proxies["_serve_tls"](ThreadingHTTPServer, handler, lake.ca))
            lake.addresses[name] = f"https://127.0.0.1:{port}"
        lake.addresses["oauth2-server-uri"] += "/token"
        yield lake
