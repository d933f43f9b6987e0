"""Read a table's stored metadata and files independently of every engine. Uncertain cases are skipped, not judged."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
