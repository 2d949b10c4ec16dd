"""Synthetic retinal photographs with exact ground truth, and the tools to score algorithms on them.

The public names are listed in ``__init__.pyi`` and load on first use, which keeps the command quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
