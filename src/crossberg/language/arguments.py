"""Validates the arguments of the scenario API. The type annotations of each function are its schema."""

import inspect
import reprlib
from collections.abc import Callable, Collection, Mapping
from functools import cache, wraps
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from crossberg.plan.types import InvalidPlanError

_TYPE_DESCRIPTIONS = {
    "NoneType": "None",
    "bool": "True or False",
    "int": "an integer",
    "float": "a float",
    "str": "a string",
    "PurePath": "a path",
    "Frame": "a DataFrame or an Arrow table",
    "Point": "a snapshot, tag or branch, as returned by t.snapshot(), t.tag() or t.branch()",
    "Table": "a table, such as t.other('source')",
    "Where": "a condition, such as col('id') == 1",
}


def validate_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap `function` so that an argument that does not match its annotation raises `InvalidPlanError`."""

    @wraps(function)
    def call_validated(*args: P.args, **kwargs: P.kwargs) -> R:
        signature, annotations = _get_schema(function)
        label = function.__qualname__.replace("Table.", "t.").removesuffix(".__init__") + "()"
        try:
            arguments = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InvalidPlanError(f"{label}: {error}") from None
        for name, argument in arguments.items():
            is_variadic = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
            for value in argument if is_variadic else (argument,):
                if not _matches_type(value, annotation := annotations.get(name, object)):
                    subject = f"each of {name}" if is_variadic else name
                    expected = _describe_type(annotation)
                    raise InvalidPlanError(f"{label}: {subject} must be {expected}, not {reprlib.repr(value)}")
        return function(*args, **kwargs)

    return call_validated


def validate_public_methods[T: type](class_: T) -> T:
    """Apply `validate_arguments` to every public method of `class_`."""
    for name, member in list(vars(class_).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(class_, name, validate_arguments(member))
    return class_


@cache
def _get_schema(function: Callable[..., object]) -> tuple[inspect.Signature, dict[str, Any]]:
    return inspect.signature(function), get_type_hints(function)


def _matches_type(value: object, annotation: Any) -> bool:
    """Check `value` strictly: a bool is not an integer, and a string or a dict is not a list."""
    origin, parameters = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return any(_matches_type(value, member) for member in parameters)
    if origin is Literal:
        return any(type(value) is type(option) and value == option for option in parameters)
    if origin is Mapping:
        key_type, value_type = parameters
        return isinstance(value, Mapping) and _matches_all(value, key_type) and _matches_all(value.values(), value_type)
    if origin is not None:
        is_list = isinstance(value, origin) and not isinstance(value, str | bytes | Mapping)
        return is_list and isinstance(value, Collection) and _matches_all(value, parameters[0])
    return isinstance(value, annotation) and not (annotation is int and isinstance(value, bool))


def _matches_all(values: Collection[object], annotation: Any) -> bool:
    return annotation is object or all(_matches_type(value, annotation) for value in values)


def _describe_type(annotation: Any) -> str:
    origin, parameters = get_origin(annotation), get_args(annotation)
    if origin is Union:
        return " or ".join(_describe_type(member) for member in parameters if member is not NoneType)
    if origin is Literal:
        return f"one of {', '.join(map(repr, parameters))}"
    if origin is not None:
        container = "a dict with string keys" if origin is Mapping else "a tuple or list"
        return container if parameters[-1] is object else f"{container} (each value {_describe_type(parameters[-1])})"
    return _TYPE_DESCRIPTIONS[annotation.__name__]
