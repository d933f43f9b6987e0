"""Repros, and the messages that signatures are derived from, contain no run-specific text."""

from crossberg.engines.scene import Scene
from crossberg.executor.normalization import normalize_repro_text
from crossberg.model.state import CatalogState


def test_ports_locations_and_times_are_normalized():
    scene = Scene(CatalogState(), "crossberg_ab12", "x7x", "s3://lake/crossberg_ab12.db")
    text = "http://127.0.0.1:4321/v1 s3://lake/crossberg_ab12.db/x7x_t CreateTime: Mon Jan 04 19:53:49 UTC 2027,"
    assert (
        normalize_repro_text(text, scene)
        == "http://localhost:<port>/v1 /tmp/crossberg-repro/repro_t CreateTime: <time>,"
    )
