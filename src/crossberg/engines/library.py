"""Helpers for engines that are Python libraries and run in their client's process."""

import ast
import os
from importlib import metadata
from typing import Any

from crossberg.components.instance import Endpoint, Instance
from crossberg.errors import UsageError


def require(instance: Instance, *companions: str) -> None:
    """Check that the installed version is that of `instance`, since findings are recorded by version.

    Args:
        instance: Its engine name is also the name of the distribution and of crossberg's extra.
        companions: Other distributions that the extra installs.

    Raises:
        UsageError: If a distribution is missing, or another version is installed.
    """
    name, expected = instance.engine, instance.versions[instance.engine]
    remedy = f"In crossberg's source directory, run: pip install '.[{name}]'"
    try:
        installed, *_ = [metadata.version(distribution) for distribution in (name, *companions)]
    except metadata.PackageNotFoundError as error:
        raise UsageError(f"engine {name} requires the package {error.name}, which is not installed. {remedy}") from None
    if installed != expected:
        raise UsageError(f"engine {name} requires version {expected}, but {installed} is installed. {remedy}")


def enter(endpoint: Endpoint, *companions: str) -> None:
    """Prepare the client's process. The version is checked again, as it can change while a stack is running."""
    require(endpoint.instance, *companions)
    if any(name.endswith(".access-key-id") for name in endpoint.lake.properties):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # keys are configured, so no SDK may query instance metadata


def evaluate_python(text: str, variables: dict[str, Any]) -> object:
    """Execute `text` as a Python shell would, and return the value of its last statement if that is an expression."""
    body = ast.parse(text).body
    last_expression = body.pop() if body and isinstance(body[-1], ast.Expr) else None
    exec(compile(ast.Module(body, []), "<statement>", "exec"), variables)
    return eval(ast.unparse(last_expression), variables) if last_expression else None
