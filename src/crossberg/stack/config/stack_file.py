"""Parse the stack file, in which users describe their stacks. The format must remain backward compatible."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, urlsplit

import msgspec

from crossberg.components import backends, registry
from crossberg.components.attachment import load_attachment_config
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import CATALOG, ConnectionConfig, Instance
from crossberg.components.kerberos import KerberosLogin
from crossberg.errors import UsageError
from crossberg.platforms.releases import Platform, get_platform
from crossberg.stack.config import logins
from crossberg.stack.config.catalog_login import normalize_catalog_login
from crossberg.toml_files import convert_table, format_suggestion, read_toml

_DEFAULT_PORTS = {"sc": 15002, "hive2": 10000, "http": 80, "https": 443}
_CREDENTIALS_BY_SCHEME = {"sc": ("token",), "hive2": ("password",), "http": (), "https": ("password", "token")}
_STORAGE_BY_SCHEME = {"file": "file", "s3": "s3", "s3a": "s3", "hdfs": "hdfs", "gs": "gcs"}
_ATTACH_ONLY_KEYS = ("tls", "ca", "user", "password", "token", "service_principal", "sasl_qop", "options")


class Variable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    env: str


class KerberosTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    principal: str | None = None
    keytab: str | None = None


class CatalogTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: str | None = None
    storage: str | None = None
    warehouse: str | None = None  # set only for an external catalog
    properties: dict[str, Any] = {}
    service_principal: str | None = None
    sasl_qop: str | None = None
    versions: dict[str, str | int] = {}
    ca: str | None = None
    parent_namespace: str = ""


class EngineTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    catalog: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")] = CATALOG  # used unquoted in SQL
    versions: dict[str, str | int] = {}
    settings: dict[str, Any] = {}
    unset: tuple[str, ...] = ()
    tuning: bool | None = None  # true by default for a launched engine
    address: str | None = None  # set only for an attached engine
    tls: bool = False
    ca: str | None = None
    user: str | None = None
    password: Variable | str | None = None  # a string is parsed only to reject it with a clear error
    token: Variable | str | None = None
    service_principal: str | None = None
    sasl_qop: str | None = None
    options: dict[str, Any] = {}


class _Document(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    platform: str | None = None
    compose: str | None = None
    catalog: CatalogTable = CatalogTable()
    engines: dict[str, Any] = {}
    kerberos: KerberosTable = KerberosTable()


@dataclass(frozen=True)
class StackFile:
    """A parsed stack file. Variables are read on demand, so a run needs no password of an unselected engine."""

    path: Path = Path()
    compose: Path | None = None
    catalog: CatalogTable = field(default_factory=CatalogTable)
    engines: dict[str, EngineTable] = field(default_factory=dict)
    kerberos: KerberosTable = field(default_factory=KerberosTable)
    platform: Platform | None = None
    from_environment: list[str] = field(default_factory=list, repr=False)  # the values read so far

    def get_catalog_config(self) -> CatalogConfig | None:
        if (warehouse := self.catalog.warehouse) is None:
            return None
        scheme = self._parse_uri(warehouse, "[catalog] warehouse").scheme
        if not scheme:
            scheme, warehouse = "file", f"file://{self.resolve_path(warehouse)}"
        if not (storage := self.catalog.storage or _STORAGE_BY_SCHEME.get(scheme)):
            raise UsageError(
                f"{self.path}: [catalog] warehouse must be a path, or a URI in {', '.join(_STORAGE_BY_SCHEME)}"
            )
        properties = self._flatten_table(self.catalog.properties, "[catalog] properties")
        for key in properties.keys() & {"uri", "glue.endpoint", "s3.endpoint", "oauth2-server-uri"}:
            self._parse_uri(properties[key].partition(",")[0], f"[catalog] properties.{key}")
        catalog_type = self.catalog.type or "hive"
        if backends.get_catalog_type(catalog_type) in {"hive", "rest"} and "uri" not in properties:
            raise UsageError(f"{self.path}: [catalog] properties is missing `uri`, required for type {catalog_type}")
        config = CatalogConfig(catalog_type, storage, warehouse.rstrip("/"), properties, self.catalog.parent_namespace)
        config = replace(config, kerberos=self._parse_metastore_login(catalog_type, properties))
        return normalize_catalog_login(config, self.catalog.ca, self.resolve_path, f"{self.path}: [catalog]")

    def _parse_metastore_login(self, catalog_type: str, properties: Mapping[str, str]) -> KerberosLogin | None:
        location = f"{self.path}: [catalog]"
        principal = self.catalog.service_principal
        if principal is None and not (principal := logins.get_metastore_principal(properties, location)):
            if self.catalog.sasl_qop:
                raise UsageError(f"{location} has `sasl_qop`, which requires `service_principal`")
            return None
        key = "uri" if backends.get_catalog_type(catalog_type) == "hive" else backends.HIVE_METASTORE
        host = self._parse_uri(properties.get(key, "").partition(",")[0], f"[catalog] properties.{key}").hostname
        if not host:
            raise UsageError(
                f"{location} has the service principal of a metastore, so properties.{key} must be thrift://HOST:PORT"
            )
        qop = self.catalog.sasl_qop or properties.get("hadoop.rpc.protection")
        return self._get_kerberos_client().create_login(principal, qop, host, location)

    def _get_kerberos_client(self) -> logins.KerberosClient:
        keytab = None
        if self.kerberos.keytab is not None:
            keytab = self.resolve_path(self.kerberos.keytab.strip())
            logins.validate_keytab(self.kerberos.keytab.strip(), keytab, f"{self.path}: [kerberos]")
        return logins.KerberosClient((self.kerberos.principal or "").strip() or None, keytab)

    def get_instance(self, name: str) -> Instance:
        """Return the instance `name`, with only the versions that the file specifies."""
        table, location = self.engines.get(name, EngineTable()), f"[engines.{name}]"
        return Instance(
            name=name,
            engine=name,
            versions={part: str(version) for part, version in table.versions.items()},
            settings=self._flatten_table(table.settings, f"{location} settings"),
            unset=table.unset,
            is_tuned=table.tuning is not False,
            catalog=table.catalog,
            access=None
            if table.address is None
            else self._parse_connection_config(table, table.address, load_attachment_config(name).schemes, location),
        )

    def resolve_path(self, path: str) -> Path:
        try:
            return (self.path.parent / Path(path).expanduser()).resolve()
        except (RuntimeError, ValueError) as error:  # an unknown ~user, or a NUL character
            raise UsageError(f"{self.path}: {path!r} is not a valid path: {error}") from None

    def _parse_uri(self, text: str, location: str) -> SplitResult:
        """Parse `text`. The error message omits it, because it may contain a password."""
        try:
            uri = urlsplit(text)
            (uri.hostname or "").encode("idna")  # as the socket module does
            _ = uri.port  # validated on access
        except ValueError:
            raise UsageError(f"{self.path}: {location} is not a valid URI; check its host and port") from None
        return uri

    def _parse_connection_config(
        self, table: EngineTable, address: str, schemes: tuple[str, ...], location: str
    ) -> ConnectionConfig:
        # Error messages omit the address, which may contain a secret.
        address, variables = address.strip().removeprefix("jdbc:"), dict[str, str]()
        if address.startswith("hive2://") and "hive2" in schemes:
            address, variables = logins.split_jdbc_variables(address, f"{self.path}: {location}")
        try:
            url = urlsplit(address)
            host, port = url.hostname, url.port or _DEFAULT_PORTS[url.scheme]
            (host or "").encode("idna")  # as the socket module does
        except ValueError, KeyError:
            host = None
        if not host or url.scheme not in schemes:
            valid_formats = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
            raise UsageError(
                f"{self.path}: {location} address must be {valid_formats or 'omitted: this engine cannot be attached'}"
            )
        if url.username is not None or url.query or url.fragment or ";" in address:
            raise UsageError(
                f"{self.path}: {location} address must not contain credentials or options; "
                "use `user`, `password`, `token` and `options`"
            )
        tls = table.tls or table.ca is not None or url.scheme == "https" or variables.get("ssl") == "true"
        if tls and url.scheme == "http":
            remedy = "have ssl=true" if variables else "start with https://"
            raise UsageError(f"{self.path}: {location} enables TLS, so its address must {remedy}")
        for key in ("password", "token"):
            if getattr(table, key) and key not in _CREDENTIALS_BY_SCHEME[url.scheme]:
                valid_schemes = " or ".join(
                    f"{scheme}://" for scheme in schemes if key in _CREDENTIALS_BY_SCHEME[scheme]
                )
                raise UsageError(
                    f"{self.path}: {location} has a {key}, which requires the address scheme {valid_schemes}"
                )
        ca = self.resolve_path(table.ca) if table.ca else None
        if ca and not ca.is_file():
            raise UsageError(f"{self.path}: {location} ca is {ca}, which is not a file")
        password, token = (
            self._read_variable(secret.env, f"{location} {key}") if isinstance(secret, Variable) else None
            for key, secret in (("password", table.password), ("token", table.token))
        )
        options = {
            key: self._substitute_variables(value, f"{location} options.{key}") for key, value in table.options.items()
        }
        if variables.get("auth") == "nosasl" and url.scheme == "hive2":
            options.setdefault("auth", "NOSASL")
        login = self._parse_engine_login(table, url, variables, options, f"{self.path}: {location}")
        if login and url.scheme not in ({"hive2", "http", "https"} if "hive2" in schemes else {"https"}):
            valid_schemes = "hive2://, http:// or https://" if "hive2" in schemes else "https://"
            raise UsageError(f"{self.path}: {location} uses Kerberos, which requires the scheme {valid_schemes}")
        connection_config = ConnectionConfig(
            url.scheme, host, port, url.path.strip("/"), tls, ca, table.user, password, token, options, login
        )
        if not self.compose:  # a service's address is known only once its project is up
            validate_password_transport(connection_config, f"{self.path}: {location}")
        return connection_config

    def _parse_engine_login(
        self, table: EngineTable, url: SplitResult, variables: Mapping[str, str], options: dict[str, Any], location: str
    ) -> KerberosLogin | None:
        """Return the Kerberos login from `table`, JDBC `variables` or PyHive's `options`, and remove those options."""
        principal = variables.get("principal") if table.service_principal is None else table.service_principal
        service_name = options.pop("kerberos_service_name", "hive")
        if str(options.get("auth", variables.get("auth"))).upper() == "KERBEROS":
            options.pop("auth", None)
            principal = principal or str(service_name)
        qop = table.sasl_qop or variables.get("saslqop")
        if principal is None:
            if qop:
                raise UsageError(f"{location} has a SASL protection, which requires `service_principal`")
            return None
        if table.password or table.token or "auth" in options:
            raise UsageError(f"{location} uses Kerberos, so it cannot also have `password`, `token` or another `auth`")
        login = self._get_kerberos_client().create_login(principal, qop, url.hostname or "", location)
        if login.min_qop != "auth" and url.scheme == "http":
            raise UsageError(f"{location} asks for {login.min_qop}, but HTTP has no SASL protection; use TLS")
        return login

    def _flatten_table(self, table: Mapping[str, Any], location: str) -> dict[str, str]:
        """Flatten `table` to dotted keys and string values. TOML parses an unquoted dotted key as nested tables."""

        def iterate_leaves(value: Any, key: str) -> Iterator[tuple[str, str]]:
            if isinstance(value, dict):
                for part, child in value.items():
                    yield from iterate_leaves(child, f"{key}.{part}")
            else:
                yield key, ",".join(map(_format_value, value)) if isinstance(value, list) else _format_value(value)

        return dict(
            leaf
            for key, value in table.items()
            for leaf in iterate_leaves(self._substitute_variables(value, f"{location}.{key}"), key)
        )

    def _substitute_variables(self, value: Any, location: str) -> Any:
        match value:
            case {"env": str(name), **other_keys} if not other_keys:
                return self._read_variable(name, location)
            case dict():
                return {key: self._substitute_variables(child, f"{location}.{key}") for key, child in value.items()}
            case list():
                return [self._substitute_variables(child, location) for child in value]
        return value

    def _read_variable(self, name: str, location: str) -> str:
        if not name.isidentifier():  # it may be the secret itself
            raise UsageError(f"{self.path}: {location}: `env` must be the name of an environment variable")
        if not (value := os.environ.get(name)):
            raise UsageError(f"{self.path}: {location} reads the environment variable {name}, which is not set")
        self.from_environment.append(value)
        return value


def validate_password_transport(connection_config: ConnectionConfig, location: str) -> None:
    if connection_config.exposes_password:
        raise UsageError(
            f"{location} has a password, which would be sent unencrypted to {connection_config.host}. "
            "Set `tls = true`, or connect through a tunnel on localhost"
        )


def read_stack_file(path: Path) -> StackFile:
    raw_document, _ = read_toml(path, parse_float=str)  # as a float, Presto 0.290 would become 0.29
    if not raw_document:
        raise UsageError(f"{path} describes no stack: it has neither [catalog] nor [engines.NAME]")
    for name in raw_document.keys() & set(registry.get_engine_names()):
        raise UsageError(f"{path}: unknown table `{name}`; did you mean `engines.{name}`?")
    document = convert_table(raw_document, _Document, str(path))
    for name in document.engines.keys() - set(registry.get_engine_names()):
        raise UsageError(f"{path}: unknown engine `{name}`{format_suggestion(name, registry.get_engine_names())}")
    engines = {
        name: convert_table(table, EngineTable, f"{path}: [engines.{name}]") for name, table in document.engines.items()
    }
    compose = StackFile(path).resolve_path(document.compose) if document.compose else None
    try:
        platform = None if document.platform is None else get_platform(document.platform)
    except UsageError as platform_error:
        raise UsageError(f"{path}: {platform_error}") from None
    file = StackFile(path, compose, document.catalog, engines, document.kerberos, platform)
    for error in _find_errors(file):
        raise UsageError(f"{path}: {error}")
    return file


def _find_errors(file: StackFile) -> Iterator[str]:
    catalog = file.catalog
    for key, name, valid_names in (
        ("type", catalog.type, backends.get_catalogs()),
        ("storage", catalog.storage, backends.get_stores()),
    ):
        if name is not None and name not in valid_names:
            yield f"[catalog] has the unknown {key} `{name}`{format_suggestion(name, valid_names)}"
    if file.compose and not file.compose.is_file():
        yield f"compose is {file.compose}, which is not a file"
    if catalog.warehouse is None and (catalog.properties or file.compose):
        yield "[catalog] is missing `warehouse`, which is required with `properties` or `compose`"
    if catalog.warehouse is None and (catalog.ca or catalog.parent_namespace):
        yield "[catalog] is missing `warehouse`, which is required with `ca` or `parent_namespace`"
    uses_kerberos = catalog.service_principal or catalog.sasl_qop or file.kerberos != KerberosTable()
    if catalog.warehouse is None and uses_kerberos:
        yield "[catalog] is missing `warehouse`, so crossberg launches the catalog, which does not use Kerberos"
    if catalog.warehouse is not None and catalog.versions:
        yield "[catalog] has `warehouse`, so the catalog is external and `versions` is not allowed"
    if catalog.warehouse is not None and not catalog.warehouse.strip():
        yield "[catalog] has an empty warehouse"
    for name, table in file.engines.items():
        yield from (f"[engines.{name}] {error}" for error in _find_engine_errors(table, catalog))


def _find_engine_errors(table: EngineTable, catalog: CatalogTable) -> Iterator[str]:
    for key in ("password", "token"):
        if isinstance(getattr(table, key), str):
            yield f'must read its {key} from the environment: {key} = {{ env = "NAME" }}'
    if table.address is None:
        yield from (f"has `{key}`, which requires `address`" for key in _ATTACH_ONLY_KEYS if getattr(table, key))
    elif table.unset:
        yield "has `unset`, which is not allowed with `address`"
    elif table.tuning is not None:
        yield "has `tuning`, which is not allowed with `address`"
    elif catalog.warehouse is None:
        yield "has an address, so [catalog] must specify the `warehouse` and `properties` of the catalog that it uses"
    if table.password and table.token:
        yield "has both `password` and `token`; remove one"
    if table.password and not table.user:
        yield "has `password`, but no `user`"


def _format_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
