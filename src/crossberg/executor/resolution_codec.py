"""Encodes a `Resolution` as JSON, with its values exact, for an upgrade checkpoint."""

import json
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from typing import Any

from crossberg.model.resolution import Resolution
from crossberg.plan.serializer import STORED_NAMES

_STORED_NAMES = {**STORED_NAMES, Resolution: ("Resolution", {f.name: f.name for f in fields(Resolution)})}
_CLASSES = {name: class_ for class_, (name, _) in _STORED_NAMES.items()}
_SCALAR_PARSERS: dict[str, Callable[[str], object]] = {"decimal": Decimal, "bytes": bytes.fromhex, "float": float}


def encode_resolution(resolution: Resolution) -> str:
    return json.dumps(_encode_node(resolution))


def decode_resolution(text: str) -> Resolution:
    resolution: Resolution = _decode_node(json.loads(text))
    return resolution


def _encode_node(node: Any) -> Any:
    match node:
        case tuple():
            return list(map(_encode_node, node))
        case Decimal():
            return {"decimal": str(node)}
        case bytes():
            return {"bytes": node.hex()}
        case float():
            return {"float": repr(node)}
        case None | int() | str():
            return node
    name, attributes = _STORED_NAMES[type(node)]
    return {name: {key: _encode_node(getattr(node, attribute)) for key, attribute in attributes.items()}}


def _decode_node(encoded: Any) -> Any:
    if not isinstance(encoded, dict):
        return tuple(map(_decode_node, encoded)) if isinstance(encoded, list) else encoded
    ((name, content),) = encoded.items()
    if name in _SCALAR_PARSERS:
        return _SCALAR_PARSERS[name](content)
    _, attributes = _STORED_NAMES[_CLASSES[name]]
    return _CLASSES[name](**{attributes[key]: _decode_node(value) for key, value in content.items()})
