"""Records side by side in memory, so that a kernel's loop over them becomes vector instructions.

The compiler vectorises such a loop only if, once all is inlined, it has no branch and no call.
"""

import collections
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from reeftwin.core.arrays import Floats

LANES = 16
"""The compiler leaves a shorter loop as it is."""


def into_lanes(rows: Floats) -> Floats:
    """(row, n) as (group, n, lane). The last row fills any spare lanes."""
    index = np.arange(math.ceil(len(rows) / LANES) * LANES).clip(max=len(rows) - 1)
    return np.ascontiguousarray(rows[index].reshape(-1, LANES, rows.shape[1]).swapaxes(1, 2))


def lane_reader(dtype: np.dtype) -> Callable[[Floats, int], Any]:
    """For kernels: `read(group, lane)` gives one lane of (n, lane) with the fields of `dtype`."""
    names = dtype.names or ()
    sizes = [dtype[name].shape for name in names]
    fields = [types.UniTuple(types.float64, *size) if size else types.float64 for size in sizes]
    result = types.BaseTuple.from_types(fields, collections.namedtuple("Lane", names))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        first = builder.gep(data, [arguments[1]], inbounds=True)
        values = (
            builder.load(builder.gep(first, [cgutils.intp_t(row * LANES)], inbounds=True))
            for row in range(dtype.itemsize // 8)
        )
        members = [
            context.make_tuple(builder, field, [next(values) for _ in field])
            if size
            else next(values)
            for field, size in zip(fields, sizes, strict=True)
        ]
        return context.make_tuple(builder, result, members)

    return intrinsic(lambda _, group, lane: (result(group, types.intp), generate))
