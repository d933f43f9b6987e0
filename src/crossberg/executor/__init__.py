"""Executes one plan on a running stack, and passes each observation to the judge."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
