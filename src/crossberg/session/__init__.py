"""The lifecycle of one run: output directory, findings, stack, run file and report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
