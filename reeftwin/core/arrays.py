"""Names for the array types used in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# A structured array, and one of its elements. Kernels read the fields as attributes.
Records: TypeAlias = Any
Record: TypeAlias = Any
