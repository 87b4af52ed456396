"""A package's names, each loaded on its first use."""

import importlib
from collections.abc import Callable
from typing import Any


def on_first_use(package: str, modules: dict[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, given the module that holds each name."""

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)

    return load
