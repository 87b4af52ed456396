"""Torch's threads and devices, and its weights in files that hold no pickle."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reeftwin.core.errors import ReeftwinError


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


def usable_device(device: str) -> torch.device:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise ReeftwinError(f"can't train on {device!r}: {cause}; try cpu, cuda or mps") from None
    return torch.device(device)


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor]) -> None:
    arrays: dict[str, Any] = {name: value.cpu().numpy() for name, value in tensors.items()}
    np.savez(path, **arrays)


@contextmanager
def reading_tensors(path: Path) -> Iterator[dict[str, torch.Tensor]]:
    """A failure to use them is also put down to the file."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            yield {name: torch.from_numpy(np.asarray_chkfinite(arrays[name])) for name in arrays}
    except OSError, EOFError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile:
        raise ReeftwinError(f"{path}: missing, damaged, or not this network's weights") from None
