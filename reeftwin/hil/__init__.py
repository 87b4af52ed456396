"""Hardware in the loop: recording and flying over MAVLink and QTM."""

from reeftwin.core.lazy import on_first_use

# Recording needs no torch, and the virtual tank none of these.
_MODULES = {
    "SafetyLimits": "safety.limits",
    "draft_tank": "tank_draft",
    "fly": "flight",
    "record": "recording",
}
__all__ = list(_MODULES)
__getattr__ = on_first_use(__name__, _MODULES)
