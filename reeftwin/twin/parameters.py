"""Every physical parameter of a vehicle, declared once.

The twin file, the kernels' record, the search space, the randomisation and the report's table
all derive from `PARAMETERS`. Positions are from the centre of gravity, forward-left-up.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Flags, Floats, Records

type Value = float | tuple[float, ...]

XYZ = ("x", "y", "z")
LINEAR = ("surge", "sway", "heave")
ANGULAR = ("roll", "pitch", "yaw")
AXES = LINEAR + ANGULAR


@dataclass(frozen=True)
class Parameter:
    """A quantity or a vector of them. The defaults are von Benzon et al.'s vehicle, with T200s."""

    name: str
    unit: str
    default: Value
    bounds: tuple[float, float]
    prior: tuple[float, float]
    """The prior's standard deviation near zero, in `unit`, and as a share of a large value."""
    meaning: str
    components: tuple[str, ...] = ()
    fitted: bool = True
    variation: float = 1.0
    """The share of the prior's width that randomisation works with."""


# fmt: off
PARAMETERS = (
    Parameter("mass", "kg", 13.5, (1, 100), (0.1, 0.05),
              "Weighed in air", fitted=False),
    Parameter("inertia", "kg·m²", (0.26, 0.23, 0.37), (0.05, 3), (0.02, 0.2),
              "Of the rigid body", ANGULAR),
    Parameter("added_mass", "kg", (6.36, 7.12, 18.68), (0, 60), (3, 0.4),
              "Water that moves with the hull", LINEAR),
    Parameter("added_inertia", "kg·m²", (0.189, 0.135, 0.222), (0, 1.5), (0.07, 0.35),
              "Water that turns with the hull", ANGULAR),
    Parameter("linear_drag", "N·s/m", (13.7, 0, 33), (0, 150), (8, 0.8),
              "Linear damping of translation", LINEAR),
    Parameter("quadratic_drag", "N·s²/m²", (141, 217, 190), (0, 600), (15, 0.8),
              "Quadratic damping of translation", LINEAR),
    Parameter("linear_spin_drag", "N·m·s", (0, 0.8, 0), (0, 15), (0.8, 0.8),
              "Linear damping of rotation", ANGULAR),
    Parameter("quadratic_spin_drag", "N·m·s²", (1.19, 0.47, 1.5), (0, 20), (0.4, 0.8),
              "Quadratic damping of rotation", ANGULAR),
    Parameter("drag_centre", "m", (0,) * 6, (-0.2, 0.2), (0.025, 0),
              "Where each axis's drag acts, which couples translation and rotation",
              ("surge_y", "surge_z", "sway_x", "sway_z", "heave_x", "heave_y")),
    Parameter("munk", "", 1, (0, 1), (0.7, 0),
              "Share of an ideal fluid's Munk moment"),
    Parameter("net_buoyancy", "N", -0.981, (-30, 30), (4, 0),
              "Buoyancy less weight, under water"),
    Parameter("buoyancy_centre", "m", (0, 0, 0.01), (-0.1, 0.1), (0.015, 0),
              "Where buoyancy acts", XYZ),
    Parameter("voltage", "V", 16, (6, 30), (1.5, 0),
              "Of the battery, where a run logs none", fitted=False),
    Parameter("horizontal_gain", "", 1, (0.2, 2), (0.02, 0.15),
              "Thrust of motors 1-4 over a free T200's"),
    Parameter("vertical_gain", "", 1, (0.2, 2), (0.02, 0.15),
              "Thrust of motors 5-8 over a free T200's"),
    Parameter("motor_gain", "", (1,) * MOTORS, (0, 2), (0.1, 0),
              "Each motor's thrust over its group's",
              tuple(str(motor + 1) for motor in range(MOTORS))),
    Parameter("reverse_ratio", "", 0.776, (0.4, 1.3), (0.1, 0),
              "Reverse thrust over forward thrust"),
    Parameter("curve_linearity", "", 0.6, (0, 1.5), (0.3, 0),
              "Linear share of the thrust curve; the rest is quadratic"),
    Parameter("dead_band", "µs", 28, (0, 80), (10, 0),
              "Either side of neutral, at 16 V"),
    Parameter("thrust_delay", "s", 0.03, (0, 0.4), (0.05, 0),
              "From a logged command to the motor's first response"),
    Parameter("thrust_lag", "s", 0.08, (0, 0.5), (0.05, 0),
              "Time constant of the thrust"),
    Parameter("inflow_loss", "s/m", 0, (0, 0.8), (0.25, 0),
              "Share of full thrust lost for each m/s of inflow"),
    Parameter("load_sag", "", 0, (0, 0.6), (0.15, 0),
              "Thrust is divided by 1 + this × the load, in thrusters at full"),
    Parameter("thruster_offset", "m", (0, 0, 0), (-0.15, 0.15), (0.04, 0),
              "Of all thrusters from their drawn places", XYZ),
    Parameter("marker_offset", "m", (0, 0, 0), (-0.6, 0.6), (0.1, 0),
              "The point whose position is tracked", XYZ, variation=0.1),
    Parameter("velocity_offset", "m", (0, 0, 0), (-0.6, 0.6), (0.1, 0),
              "From there to the point whose velocity is logged", XYZ, variation=0),
    Parameter("thrust_residual", "", (0,) * 42, (-0.4, 0.4), (0.06, 0),
              "Learned: the share of each axis's thrust, and of the load, that acts on each axis",
              tuple(f"{axis}_per_{cause}" for axis in AXES for cause in (*AXES, "load")),
              variation=0),
)
# fmt: on

VEHICLE = np.dtype([(p.name, float, np.shape(p.default)) for p in PARAMETERS], align=True)
"""The record that kernels read. Outside them, the same numbers are one flat vector."""

SCALARS = tuple(parameter for parameter in PARAMETERS for _ in parameter.components or [""])
"""The declaration behind each element of the flat vector."""
NAMES = tuple(
    f"{parameter.name}.{component}".rstrip(".")
    for parameter in PARAMETERS
    for component in parameter.components or [""]
)
DEFAULTS = np.hstack([parameter.default for parameter in PARAMETERS]).astype(float)
LOWER, UPPER = np.array([parameter.bounds for parameter in SCALARS], dtype=float).T
FITTED = np.array([parameter.fitted for parameter in SCALARS])

_VARIATION = np.array([parameter.variation for parameter in SCALARS])
_ABSOLUTE, _RELATIVE = np.array([parameter.prior for parameter in SCALARS]).T
_RELATIVE = np.maximum(_RELATIVE, 1e-9)


def elements_of(*names: str) -> Flags:
    """Which elements of the flat vector belong to these parameters."""
    return np.array([parameter.name in names for parameter in SCALARS])


def as_records(values: Floats) -> Records:
    """View flat vectors, shaped (..., n), as `VEHICLE` records, shaped (...)."""
    return values.view(VEHICLE)[..., 0]


def standardise(values: ArrayLike) -> Floats:
    """To coordinates in which every prior has unit width: linear near zero, logarithmic beyond."""
    return np.arcsinh(np.asarray(values) * _RELATIVE / _ABSOLUTE) / _RELATIVE


def unstandardise(coordinates: Floats) -> Floats:
    return np.clip(np.sinh(coordinates * _RELATIVE) * _ABSOLUTE / _RELATIVE, LOWER, UPPER)


def randomise(values: Floats, spread: float, count: int, rng: np.random.Generator) -> Floats:
    """Draw `count` vehicles with `spread` times each prior's width, around one or one each."""
    offsets = spread * _VARIATION * np.clip(rng.standard_normal((count, len(NAMES))), -2.5, 2.5)
    return unstandardise(standardise(values) + offsets)
