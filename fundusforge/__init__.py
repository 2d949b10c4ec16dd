"""Synthetic retinal photographs with exact ground truth, and the tools to score algorithms on them.

The public names are listed in ``__init__.pyi`` and load on first use, which keeps the command quick.
"""

import lazy_loader

from fundusforge.caches import provide_numba_cache as _provide_numba_cache

__version__ = "0.2.0"

_provide_numba_cache()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
