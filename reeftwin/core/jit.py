"""The decorator for hot loops, compiled by numba and cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs

_CONSTANTS = ("ardusub", "fish", "lanes", "models", "parameters")  # Modules with no kernel.


@cache
def _cache_folder() -> str:
    # numba misses an edit to a callee or a constant in another module, so the folder's name
    # covers every module that kernels draw on.
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or path.stem in _CONSTANTS:
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("reeftwin")
    return str(Path(root, "kernels", digest.hexdigest()[:16]))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call. It releases the GIL, and can't allocate arrays.

    Leaving out numba's reference counts lets threads share arrays without contending for them.
    """
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder()
    try:
        return numba.njit(
            cache=True,
            nogil=True,
            forceinline=True,
            error_model="numpy",
            fastmath={"contract", "arcp", "nsz"},
            _nrt=False,
        )(function)
    finally:
        numba.config.CACHE_DIR = users_folder
