"""Encode data for embedding in a page."""

import base64
import zlib

import msgspec
from markupsafe import Markup


def encode_script_data(data: object) -> Markup:
    # Escape "<" so that engine output cannot close the script element.
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def compress_json(data: object) -> str:
    return base64.b64encode(zlib.compress(msgspec.json.encode(data), 1)).decode()
