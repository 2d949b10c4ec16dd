"""How the generator's loops are compiled.

A kernel is called from Python, and whatever a kernel calls is inlined. Numba would otherwise keep two copies
of the helper, which fast maths rounds differently, and run one after compiling and the other from its cache.
"""

from numba import njit

OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}

kernel = njit(cache=True, **OPTIONS)
inlined = njit(forceinline=True, **OPTIONS)
