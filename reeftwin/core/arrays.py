"""Names for the array types used in annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]

# A structured array, and one of its elements. Kernels read the fields as attributes.
type Records = Any
type Record = Any
