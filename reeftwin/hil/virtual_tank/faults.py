"""The faults that can be scheduled, and how they are written."""

import math
import re
from typing import NamedTuple

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.errors import ReeftwinError

FOR_GOOD = math.inf


class Kind(NamedTuple):
    value: str
    """What its value means. Empty if it takes none."""
    default: float = 0.0
    bounds: tuple[float, float] = (0.0, math.inf)
    whole: bool = False
    emulated: bool = False
    """Whether it needs our own ArduSub, and so can't be had with SITL."""


FAULTS = {
    "tracking-lost": Kind("seconds", FOR_GOOD),
    "pose-jump": Kind("metres", 0.5, (-10, 10)),
    "qtm-silent": Kind("seconds", FOR_GOOD),
    "qtm-disconnect": Kind("seconds", FOR_GOOD),
    "qtm-not-measuring": Kind("seconds", FOR_GOOD),
    "qtm-latency": Kind("seconds", 0.15, (0, 10)),
    "telemetry-silent": Kind("seconds", FOR_GOOD, emulated=True),
    "latency": Kind("seconds each way", 0.15, (0, 10), emulated=True),
    "rates-reset": Kind("Hz", 4, (0, 200), whole=True, emulated=True),
    "leak": Kind("", emulated=True),
    "low-voltage": Kind("volts", 11, (6, 20)),
    "pilot": Kind("the forward stick", 0.4, (-1, 1), emulated=True),
    "mode-change": Kind("a mode's number", 2, (0, 21), whole=True, emulated=True),
    "disarm": Kind("", emulated=True),
    "reversed-motor": Kind("a motor's number", 1, (1, MOTORS), whole=True),
    "dead-motor": Kind("a motor's number", 1, (1, MOTORS), whole=True),
    "push": Kind("newtons", 40, (-500, 500)),
    "tip": Kind("newton metres", 5, (-50, 50)),
    "spin": Kind("newton metres", 5, (-50, 50)),
}

_SECONDS = r"\d+\.?\d*|\.\d+"
_SYNTAX = re.compile(
    rf"(?P<name>[^@:]+)(@((?P<armed>{_SECONDS})|start(\+(?P<started>{_SECONDS}))?))?"
    rf"(:(?P<value>[-+]?({_SECONDS})))?"
)


class Fault(NamedTuple):
    name: str
    seconds: float
    after_arming: bool
    """Whether `seconds` count from the first arming. If not, they count from start-up."""
    value: float


def parse_fault(text: str, sitl: bool = False) -> Fault:
    """Read `NAME@SECONDS[:VALUE]`, `NAME@start+SECONDS[:VALUE]`, or `NAME[:VALUE]` for at once."""
    match = _SYNTAX.fullmatch(text)
    if not match:
        raise ReeftwinError(
            f"fault {text!r}: write NAME@SECONDS[:VALUE], as in tracking-lost@5:0.3"
        )
    name = match["name"]
    if name not in FAULTS:
        raise ReeftwinError(f"fault {text!r}: unknown; choose from {', '.join(FAULTS)}")
    kind = FAULTS[name]
    if sitl and kind.emulated:
        raise ReeftwinError(f"fault {text!r}: it is part of the emulation, which SITL replaces")
    if match["value"] and not kind.value:
        raise ReeftwinError(f"fault {text!r}: it takes no value")
    value = float(match["value"] or kind.default)
    low, high = kind.bounds
    if not low <= value <= high or (kind.whole and not value.is_integer()):
        raise ReeftwinError(f"fault {text!r}: its value is {kind.value}, from {low:g} to {high:g}")
    return Fault(name, float(match["armed"] or match["started"] or 0), bool(match["armed"]), value)
