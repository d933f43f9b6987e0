"""A Python shell in which `load_catalog(NAME)` returns the stack's catalog."""

import os
import traceback
from importlib import metadata
from typing import Any

import pyarrow as pa

from crossberg.components import registry
from crossberg.components.backends import CA_BUNDLE, fill_templates, get_backend_settings
from crossberg.components.instance import Endpoint
from crossberg.engines import library
from crossberg.engines.arrow_rows import rows_of
from crossberg.engines.client import EngineError, Result, format_struct_type
from crossberg.engines.pyiceberg.service import COMPANIONS

# PyIceberg has no anonymous access, and without a token PyArrow would look for the machine's default credentials.
_ANONYMOUS_GCS_PROPERTIES = {"gcs.oauth2.token": "none", "gcs.oauth2.token-expires-at": "4102444800000"}


class Shell:
    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}

    def execute(self, text: str, interface: str) -> Result:
        try:
            value = library.evaluate_python(text, self.variables)
        except Exception as error:
            if _is_pyiceberg_error(error):
                raise EngineError(_format_error(error)) from None
            raise
        match value:
            case pa.Table():
                return Result([(f.name, _format_type(f.type)) for f in value.schema], rows_of(value))
            case None:
                return Result()
        items = value if isinstance(value, list) else [value]
        rows = [[*map(_to_builtin, item if isinstance(item, tuple) else [item])] for item in items]
        return Result([(f"_{n}", "") for n in range(max(map(len, rows), default=0))], rows)

    def cancel(self) -> None:
        """Do nothing: a thread cannot be interrupted, so it ends with the worker process."""

    def version(self) -> str:
        return f"PyIceberg {metadata.version('pyiceberg')} with PyArrow {pa.__version__}"

    def close(self) -> None:
        self.variables.clear()


def connect(endpoint: Endpoint, zone: str) -> Shell:
    library.enter(endpoint, *COMPANIONS)
    _configure_environment(endpoint)
    return Shell()


def _configure_environment(endpoint: Endpoint) -> None:
    """Replace the user's PyIceberg variables with the stack's, before a statement first imports PyIceberg."""
    catalog_config = endpoint.lake
    renamed = fill_templates(
        get_backend_settings("pyiceberg", catalog_config.catalog, catalog_config.storage).settings,
        catalog_config.properties,
    )
    properties = {
        "type": catalog_config.type,
        "warehouse": catalog_config.warehouse,
        **renamed,
        **catalog_config.properties,
        **endpoint.settings,
    }
    if properties.get("gcs.no-auth") == "true":
        properties |= _ANONYMOUS_GCS_PROPERTIES
    variables = {f"PYICEBERG_CATALOG__{endpoint.catalog}__{name}": value for name, value in properties.items()}
    variables["PYICEBERG_HOME"] = str(registry.get_content_directory("pyiceberg"))
    if ca_bundle := properties.get(CA_BUNDLE):  # PyIceberg's variables cannot set its nested `ssl` property
        variables |= {"REQUESTS_CA_BUNDLE": ca_bundle, "SSL_CERT_FILE": ca_bundle}
    for name in [name for name in os.environ if name.upper().startswith("PYICEBERG_") and name not in variables]:
        os.environ.pop(name, None)
    os.environ.update(variables)


def _is_pyiceberg_error(error: Exception) -> bool:
    """Return whether `error` was raised inside PyIceberg, and not, for example, by the harness's own PyArrow calls."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(module.startswith("pyiceberg.") for module in modules)


def _format_error(error: Exception) -> str:
    """Format `error` with its cause on the first line. Pydantic puts the cause on a later line."""
    causes = [entry["msg"] for entry in error.errors()] if hasattr(error, "errors") else [str(error).strip()]
    return f"{type(error).__name__}: {causes[0]}"


def _to_builtin(value: object) -> object:
    return value if isinstance(value, int | float | str | bytes | None) else str(value)


def _format_type(type_: pa.DataType) -> str:
    """Format `type_`, using the Iceberg name for each parameterized Arrow type."""
    match type_:
        case pa.StructType():
            return format_struct_type((f.name, _format_type(f.type)) for f in type_)
        case pa.MapType():
            return f"map<{_format_type(type_.key_type)},{_format_type(type_.item_type)}>"
        case pa.ListType() | pa.LargeListType():
            return f"list<{_format_type(type_.value_type)}>"
        case pa.TimestampType():
            return f"timestamp{'tz' if type_.tz else ''}_{type_.unit}".removesuffix("_us")
        case pa.Decimal128Type():
            return f"decimal({type_.precision},{type_.scale})"
        case pa.FixedSizeBinaryType():
            return f"fixed({type_.byte_width})"
        case pa.UuidType():
            return "uuid"
    return str(type_)
