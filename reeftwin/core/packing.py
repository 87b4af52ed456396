"""Arrays as text, small enough to travel inside runs, twins and policies."""

import base64
import zlib

import numpy as np

from reeftwin.core.arrays import Floats, Ints


def packed(rows: Floats | Ints) -> str:
    """Little-endian 16-bit integers, deflated and in base 64."""
    return base64.b64encode(zlib.compress(rows.astype("<i2").tobytes())).decode()


def unpacked(text: str, columns: int, what: str) -> Ints:
    try:
        data = zlib.decompress(base64.b64decode(text, validate=True))
        return np.frombuffer(data, "<i2").reshape(-1, columns).astype(np.int64)
    except ValueError, zlib.error:
        raise ValueError(f"the stored {what} is damaged") from None
