"""How a launched engine logs in to the catalog and the store, according to the rules in its logins.toml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import msgspec
from packaging.specifiers import SpecifierSet

from crossberg.components import registry
from crossberg.components.attachment import get_placeholder_values
from crossberg.components.backends import CatalogConfig, fill_templates, get_backend_settings
from crossberg.components.instance import Instance
from crossberg.components.versions import parse_jar_path


class _Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    when: tuple[str, ...]  # catalog properties or keys of `_get_features`, all of which must be present
    versions: dict[str, str] = {}  # version specifiers, by `--use` name
    unless: str = ""  # a setting with which the user configures this login instead
    settings: dict[str, str] = {}
    unset: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    unable: str = ""


class _LoginsFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rule: tuple[_Rule, ...]


@dataclass(frozen=True)
class Login:
    """The changes to one instance's launch."""

    settings: dict[str, str] = field(repr=False)
    unset: tuple[str, ...]  # built-in settings to omit
    environment: dict[str, str] = field(repr=False)
    unable: str  # the reason why the instance cannot use the catalog, or empty


def get_login(instance: Instance, catalog_config: CatalogConfig) -> Login:
    """Merge the rules that apply to `instance` on `catalog_config`."""
    values = get_placeholder_values(catalog_config) | dict(_get_features(catalog_config))
    rules = [rule for rule in _load_rules(instance.engine) if _is_applicable(rule, instance, values)]
    return Login(
        settings=fill_templates({key: value for rule in rules for key, value in rule.settings.items()}, values),
        unset=tuple(key for rule in rules for key in rule.unset),
        environment=fill_templates({key: value for rule in rules for key, value in rule.environment.items()}, values),
        unable=next((rule.unable for rule in rules if rule.unable), ""),
    )


def get_unable_reason(instance: Instance, catalog_config: CatalogConfig) -> str:
    """Return why a launched `instance` cannot use the catalog, its store or its login, or an empty string."""
    backend_settings = get_backend_settings(instance.engine, catalog_config.catalog, catalog_config.storage)
    return backend_settings.unable or get_login(instance, catalog_config).unable


def _get_features(catalog_config: CatalogConfig) -> Iterator[tuple[str, str]]:
    """Yield the conditions and placeholders that are derived from `catalog_config`."""
    properties = catalog_config.properties
    yield f"catalog:{catalog_config.type}", ""
    if catalog_config.parent_namespace:
        yield "parent-namespace", ""
    if catalog_config.parent_namespace != catalog_config.parent_namespace.lower():
        yield "upper-case-parent-namespace", ""
    if catalog_config.uses_vended_credentials:
        yield "vended-credentials", ""
    if catalog_config.relies_on_vended_credentials:
        yield "only-vended-credentials", ""
    builtin_endpoint = f"{properties.get('uri', '').rstrip('/')}/v1/oauth/tokens"
    if "credential" in properties and properties.get("oauth2-server-uri", builtin_endpoint) != builtin_endpoint:
        yield "separate-token-endpoint", ""
    if headers := catalog_config.custom_headers:
        yield "custom-headers", ",".join(f"{name}:{value}" for name, value in headers.items())


def _is_applicable(rule: _Rule, instance: Instance, values: Mapping[str, str]) -> bool:
    """Return whether `rule` applies. A rule with `versions` never applies to a user's jar, whose version is unknown."""
    return (
        values.keys() >= set(rule.when)
        and rule.unless not in instance.settings
        and all(
            not parse_jar_path(instance.versions[name])
            and SpecifierSet(specifier).contains(instance.versions[name], prereleases=True)
            for name, specifier in rule.versions.items()
        )
    )


@cache
def _load_rules(engine: str) -> tuple[_Rule, ...]:
    file = registry.get_content_directory(engine) / "logins.toml"
    return msgspec.toml.decode(file.read_bytes(), type=_LoginsFile).rule if file.exists() else ()
