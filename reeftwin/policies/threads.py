"""Sharing the cores between torch and the simulation."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """torch's idle threads spin, and take the cores from MuJoCo.

    Even for a CNN, a second gains a tenth on a quiet computer, and loses most on a busy one.
    """
    users_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(users_threads)
