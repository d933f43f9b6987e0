"""A conformance harness for Apache Iceberg. Scenario files import only the names in `__init__.pyi`."""

import lazy_loader

# Names are imported on first use, so that `--help` and the inactive pytest plugin start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
