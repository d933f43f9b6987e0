"""`crossberg audit`: checks that engines agree on the user's own tables. Nothing here writes to a catalog or store."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
