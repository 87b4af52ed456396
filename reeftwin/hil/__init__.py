"""Hardware in the loop: recording and flying over MAVLink and QTM."""

import importlib
from typing import Any

# Loaded on first use: recording needs no torch, and the virtual tank none of these.
_MODULES = {
    "SafetyLimits": "safety.limits",
    "draft_tank": "tank_draft",
    "fly": "flight",
    "record": "recording",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
