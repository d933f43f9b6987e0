"""Populate a stack directory from the services' launch descriptions: ports, config files and commands."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from crossberg import directories
from crossberg.artifacts import compile_sources, get_packages_path, get_usable_path, load_lock
from crossberg.components import backends
from crossberg.components.attachment import get_placeholder_values
from crossberg.components.instance import Endpoint, Instance
from crossberg.components.logins import get_login
from crossberg.engines.description import SHARED_JAVA, Script, Site, load_service
from crossberg.stack.config.credentials import get_cloud_variables
from crossberg.stack.config.members import get_build, get_builtin_settings, get_members
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.runtime import jvm
from crossberg.stack.runtime.compose_file import write_compose_file
from crossberg.stack.runtime.path_links import create_plain_path
from crossberg.stack.runtime.ports import find_free_ports
from crossberg.stack.runtime.state import LOOPBACK, SECRET_FILE, Server, StackState, write_stack_state
from crossberg.stack.runtime.trust_store import prepare_trust_store

_AWAIT_SETTING = "crossberg.await"  # backend setting: the URI of a store that must be ready before the JVM starts
_PARENT_WATCHDOG = Path(__file__).with_name("parent_watchdog.py")
_BASE_ENVIRONMENT = {"TZ": "UTC", "LC_ALL": "C.UTF-8", "MALLOC_ARENA_MAX": "2"}
# With a managed catalog, or in a server without authentication, cloud SDKs must not look up real credentials.
_DUMMY_CLOUD_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "crossberg",
    "AWS_SECRET_ACCESS_KEY": "crossberg",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
}


def prepare_stack(stack_spec: StackSpec, directory: Path, log_directory: Path) -> StackState:
    """Write the files and state of a stack to `directory`. `provision_stack` must have filled the cache."""
    instances = {instance.name: instance for instance in get_members(stack_spec)}
    free_ports = find_free_ports(2 * len(instances))
    ports, side_ports = (
        dict(zip(instances, port_numbers, strict=True)) for port_numbers in (free_ports[::2], free_ports[1::2])
    )
    ((stack_spec.data_directory or directory) / "warehouse").mkdir(parents=True, exist_ok=True)
    server_root, data_directory = map(create_plain_path, (directory, stack_spec.data_directory or directory))
    log_directory.mkdir(parents=True, exist_ok=True)
    # A catalog that is asked to load this file as table metadata would quote a leading word in its JSON error.
    secret = f"0x{secrets.token_hex(24)}"
    (directory / SECRET_FILE).touch(mode=0o600)
    (directory / SECRET_FILE).write_text(f"{secret}\n", encoding="ascii")

    def get_addresses(host: str | None) -> dict[str, str]:
        """Map each service to HOST:PORT. If `host` is None, the service name is the host name."""
        return {
            name + suffix: f"{host or name}:{port}"
            for suffix, ports_by_name in (("", ports), (".side", side_ports))
            for name, port in ports_by_name.items()
        }

    host_values = {"data": str(data_directory), **get_addresses(LOOPBACK)}
    server_values = host_values | get_addresses(None) if stack_spec.containers else host_values
    server_side_config, host_side_config = (
        _resolve_catalog_config(stack_spec, server_values),
        _resolve_catalog_config(stack_spec, host_values),
    )

    def prepare_instance(instance: Instance) -> Server:
        build = get_build(instance, stack_spec)
        requires_secret = getattr(load_service(instance.engine), "REQUIRES_SECRET", False)
        withholds_credentials = not stack_spec.manages_catalog and not requires_secret
        client_config = server_side_config if build.jdk else host_side_config  # only JVMs run in containers
        server_config, template_config = (
            backends.remove_secrets(catalog_config, stack_spec.secrets) if withholds_credentials else catalog_config
            for catalog_config in (client_config, server_side_config)
        )
        uses_dummy_keys = stack_spec.manages_catalog or withholds_credentials
        environment = _BASE_ENVIRONMENT | (
            _DUMMY_CLOUD_ENVIRONMENT if uses_dummy_keys else get_cloud_variables(os.environ)
        )
        values = server_values | get_placeholder_values(template_config)
        backend_settings = backends.fill_templates(
            backends.get_backend_settings(instance.engine, stack_spec.catalog, stack_spec.storage).settings, values
        )
        login = get_login(instance, template_config)
        unset_keys = (*instance.unset, *login.unset)
        environment |= login.environment
        context = Site(
            instance=instance,
            folder=server_root / instance.name,
            bind="0.0.0.0" if stack_spec.containers else LOOPBACK,
            port=ports[instance.name],
            side_port=side_ports[instance.name],
            data=data_directory / instance.name,
            lake=server_config,
            wiring=_omit_keys(unset_keys, backend_settings | login.settings),
            settings=_omit_keys(unset_keys, get_builtin_settings(instance, build)) | instance.settings,
            parts=_resolve_parts(instance.engine, build.locks),
            client_packages=get_packages_path(build.client) if build.client else None,
            withholds_credentials=withholds_credentials,
        )
        server = _prepare_server(context, build.jdk, log_directory / f"{instance.name}.log", environment, stack_spec)
        endpoint = replace(server.endpoint, lake=client_config, secret=secret if requires_secret else None)
        return replace(server, endpoint=endpoint)

    with ThreadPoolExecutor() as pool:
        servers = dict(zip(instances, pool.map(prepare_instance, instances.values()), strict=True))
    stack_state = StackState(stack_spec, directory, log_directory, host_side_config, servers)
    write_stack_state(stack_state)
    if stack_spec.containers:
        write_compose_file(stack_state)
    return stack_state


def _resolve_catalog_config(stack_spec: StackSpec, addresses: dict[str, str]) -> backends.CatalogConfig:
    """Return the catalog config for `addresses`. With an external non-Hive catalog, Hive uses a managed metastore."""
    if not stack_spec.catalog_config:
        return backends.create_catalog_config(stack_spec.catalog, stack_spec.storage, addresses)
    metastore_properties = backends.fill_templates({backends.HIVE_METASTORE: "thrift://${metastore}"}, addresses)
    return replace(stack_spec.catalog_config, properties=stack_spec.catalog_config.properties | metastore_properties)


def _omit_keys(keys: tuple[str, ...], settings: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if key not in keys}


def _resolve_parts(engine: str, locks: dict[str, str]) -> dict[str, tuple[Path, ...]]:
    """Map each part name to its paths. The jars of `server+s3` are appended to the part `server`."""
    parts: dict[str, tuple[Path, ...]] = {}
    for name, lock_name in locks.items():
        part = name.partition("+")[0]
        parts[part] = (*parts.get(part, ()), *map(get_usable_path, load_lock(engine, lock_name)))
    return parts


def _prepare_server(
    context: Site, jdk: int | None, log: Path, environment: dict[str, str], stack_spec: StackSpec
) -> Server:
    launch = load_service(context.instance.engine).launch(
        replace(context, wiring=_omit_keys((_AWAIT_SETTING,), context.wiring))
    )
    (context.folder / "tmp").mkdir(parents=True)
    log.write_bytes(b"")
    endpoint = Endpoint(
        context.instance,
        LOOPBACK,
        context.port,
        context.instance.catalog,
        context.lake,
        log,
        context.client_packages,
        context.settings,
    )
    if launch is None:
        return Server(endpoint, context.folder, log, None, (), {}, ())
    if isinstance(launch, Script):
        arguments = ("-S", "-P", "-u", str(_PARENT_WATCHDOG), str(launch.path), *launch.arguments)
        python_environment = {
            "PYTHONPATH": str(context.client_packages),
            "TMPDIR": str(context.folder / "tmp"),
            "HOME": str(context.folder),
        }
        return Server(
            endpoint, context.folder, log, None, arguments, environment | python_environment | launch.environment, ()
        )
    assert jdk
    for name, content in launch.files.items():
        _write_launch_file(context.folder / name, content)
    class_path = (
        compile_sources(
            jdk, (SHARED_JAVA / "Launcher.java", SHARED_JAVA / "Secret.java", *launch.sources), launch.class_path
        ),
        *launch.class_path,
    )
    java_arguments = (
        *jvm.get_jvm_options(jdk, launch, context.instance, not stack_spec.plain),
        f"-Djava.io.tmpdir={context.folder / 'tmp'}",
        f"-Duser.home={context.folder}",
        f"-Dcrossberg.secret.file={context.folder.parent / SECRET_FILE}",
        f"-D{_AWAIT_SETTING}={' '.join(filter(None, (launch.after, context.wiring.get(_AWAIT_SETTING))))}",
        *prepare_trust_store(context, jdk),
        *launch.options,
        "crossberg.Launcher",
        launch.main,
        *launch.arguments,
    )
    java_environment = {"CLASSPATH": os.pathsep.join(map(str, (context.folder / "etc", *class_path)))}
    used_paths = (*class_path, *(content for content in launch.files.values() if isinstance(content, Path)))
    cache_directory = directories.get_cache_directory()
    parents = {path.parent for path in used_paths}
    read_only_paths = {cache_directory, *(parent for parent in parents if not parent.is_relative_to(cache_directory))}
    return Server(
        endpoint=replace(endpoint, side_port=context.side_port) if launch.uses_side_port else endpoint,
        directory=context.folder,
        log=log,
        jdk=jdk,
        arguments=java_arguments,
        environment=environment | java_environment | launch.environment,
        read_only_paths=tuple(sorted(read_only_paths)),
    )


def _write_launch_file(path: Path, content: str | bytes | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
