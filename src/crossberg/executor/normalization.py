"""Removes run-specific text from statements and error messages."""

import re

from crossberg.components.namespaces import split_name
from crossberg.engines.scene import Scene
from crossberg.plan.repro_format import DIRECTORY
from crossberg.plan.values import format_timestamp

_JAVA_DATE = re.compile(r"\b[A-Z]\w\w [A-Z]\w\w \d\d [\d:]{8} [A-Z]+ \d{4}\b")  # in errors that quote a Glue entry


def normalize_repro_text(text: str, scene: Scene) -> str:
    """Move tables to the `default` namespace, and replace snapshot ids, times and addresses with placeholders.

    Engine errors pass through here before they become signatures, so the placeholders are frozen.
    """
    for ordinal, snapshot in enumerate(dict.fromkeys(scene.bindings.values()), 1):
        text = text.replace(str(snapshot.id), f"<id of snapshot {ordinal}>")
        publish_times = (
            catalog_entry.get_publish_millis(snapshot)
            for catalog_entry in scene.catalog_entries.values()
            if catalog_entry
        )
        for millis in dict.fromkeys((snapshot.millis, *publish_times)):
            text = text.replace(str(millis), f"<milliseconds of snapshot {ordinal}>")
            for instant in (millis, millis + 1):
                text = text.replace(format_timestamp(instant * 10**6), f"<time of snapshot {ordinal}>")
    directory = re.escape(re.sub("^file:/*", "/", scene.namespace_location))
    text = re.sub(f"/*{directory}", DIRECTORY, text)
    text = normalize_metastore_uri(text)
    text = re.sub(r"(?<=://)127\.0\.0\.1:\d+", "localhost:<port>", text)
    text = _JAVA_DATE.sub("<time>", text)
    *parents, name = map(re.escape, split_name(scene.namespace))  # Spark may quote a parent, and Hive omits them
    parents_pattern = "".join(rf"`?(?i:{parent})`?\." for parent in parents)
    return re.sub(rf"\b{scene.prefix}_", "repro_", re.sub(f"(?:{parents_pattern})?{name}", "default", text))


def normalize_metastore_uri(text: str) -> str:
    return re.sub(r"thrift://[\w.]+:\d+", "thrift://localhost:9083", text)
