"""PyIceberg is a library, so `launch` only checks that it is installed."""

from crossberg.engines import library
from crossberg.engines.description import Site

COMPANIONS = ("pyiceberg-core",)  # for partition transforms


def launch(site: Site) -> None:
    library.require(site.instance, *COMPANIONS)
