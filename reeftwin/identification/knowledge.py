"""What a lab has measured without a dive: values to fix, priors, and a thrust-stand curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pydantic
from scipy.optimize import least_squares

from reeftwin.core.ardusub import FACTORS, MOTORS, PWM_NEUTRAL
from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Settings
from reeftwin.twin import Twin
from reeftwin.twin.parameters import (
    FITTED,
    LOWER,
    NAMES,
    SCALARS,
    UPPER,
    VEHICLE,
    Value,
    standardise,
)
from reeftwin.twin.thrusters import bollard_thrust

_CURVE = ("horizontal_gain", "reverse_ratio", "curve_linearity", "dead_band")
_FEWEST_POINTS = 3
_PAST_DEAD_BAND = 50
_WORST_MISFIT = 0.1
_DRIFT = 0.1  # How far a vehicle may have changed since an earlier fit, in widths of the priors.


class Measured(Settings):
    value: Value
    deviation: pydantic.PositiveFloat
    """One standard deviation, in the parameter's unit."""


class ThrustStand(Settings):
    """One thruster's bollard thrust, with no motor reversed."""

    voltage: float = pydantic.Field(ge=6, le=30)
    pwm: list[float]
    newtons: list[float]

    @pydantic.model_validator(mode="after")
    def _covers_both_ways(self) -> Self:
        if len(self.pwm) != len(self.newtons):
            raise ValueError("pwm and newtons differ in length")
        offsets = np.array(self.pwm) - PWM_NEUTRAL
        if np.abs(offsets).max(initial=0) > 500:
            raise ValueError("pwm must be from 1000 to 2000 µs")
        if min((sign * offsets > _PAST_DEAD_BAND).sum() for sign in (-1, 1)) < _FEWEST_POINTS:
            raise ValueError(f"give {_FEWEST_POINTS} points or more each way, past the dead band")
        return self

    def curve(self, twin: Twin) -> dict[str, float]:
        """The thruster map's parameters that match the stand best."""
        values, index = twin.vector, [NAMES.index(name) for name in _CURVE]

        def misses(unknowns: Floats) -> Floats:
            values[index] = unknowns
            vehicle = values.view(VEHICLE)[0]
            thrusts = [bollard_thrust(vehicle, pwm, self.voltage) for pwm in self.pwm]
            return unknowns[0] * np.array(thrusts) - self.newtons

        fit = least_squares(
            misses, values[index], bounds=(LOWER[index], UPPER[index]), x_scale="jac"
        )
        if np.linalg.norm(fit.fun) > _WORST_MISFIT * np.linalg.norm(self.newtons):
            raise ReeftwinError(
                "thrust_stand: no T200-like curve fits it; give newtons, not kgf, and negative "
                "ones below 1500 µs"
            )
        return dict(zip(_CURVE, fit.x.tolist(), strict=True))


@dataclass(frozen=True)
class Prior:
    """Where a fit's priors are centred, how wide they are, and which parameters may move."""

    twin: Twin
    covariance: Floats
    """In standardised coordinates, where the declared priors have a width of one."""
    free: Flags
    measured: Flags
    """Those with a prior from the lab, which are free in every structure."""


class Known(Settings):
    """The contents of a `KNOWN.toml`."""

    fixed: dict[str, Value] = pydantic.Field(default_factory=dict)
    priors: dict[str, Measured] = pydantic.Field(default_factory=dict)
    thrust_stand: ThrustStand | None = None

    @pydantic.model_validator(mode="after")
    def _each_once(self) -> Self:
        if both := self.fixed.keys() & self.priors.keys():
            raise ValueError(f"{min(both)} is both fixed and given a prior")
        if "voltage" in self.priors:
            raise ValueError(
                "voltage can't be told from the thrusters' gains, so it can only be fixed"
            )
        return self

    def applied_to(self, twin: Twin, remembered: bool = False) -> Prior:
        """Priors around `twin`: as wide as its ensemble if `remembered`, and else as declared."""
        covariance = _ensemble_covariance(twin) if remembered else np.eye(len(NAMES))
        stand = self.thrust_stand.curve(twin) if self.thrust_stand else {}
        if stand:
            stand["vertical_gain"] = stand["horizontal_gain"]
        centres = {name: measured.value for name, measured in self.priors.items()}
        twin = twin.with_parameters(**{**stand, **self.fixed, **centres})
        # The stand fixes the curve's shape. Its gain is only a centre: the frame takes some thrust.
        fixed = {name for name in stand if not name.endswith("_gain")} | self.fixed.keys()

        names = np.array([parameter.name for parameter in SCALARS])
        measured = np.isin(names, list(self.priors))
        deviations = [self.priors[name].deviation if name in self.priors else 0.0 for name in names]
        above, below = (standardise(twin.vector + sign * np.array(deviations)) for sign in (1, -1))
        free = FITTED & ~np.isin(names, list(fixed)) | measured
        absent = [f"motor_gain.{motor + 1}" for motor in range(len(FACTORS[twin.frame]), MOTORS)]
        free &= ~np.isin(NAMES, absent)
        measured &= free
        # What the lab has measured replaces what the ensemble knew of it.
        kept = free & ~measured & ~np.isin(names, list(stand))
        variances = np.where(measured, (above - below) / 2, 1.0) ** 2
        return Prior(
            twin, np.where(np.outer(kept, kept), covariance, np.diag(variances)), free, measured
        )


def _ensemble_covariance(twin: Twin) -> Floats:
    members = standardise(twin.members)
    varied = np.ptp(members, axis=0) > 0
    return np.cov(members.T, ddof=0) + np.diag(np.where(varied, _DRIFT**2, 1.0))


def load_known(known: Known | PathLike | None) -> Known:
    if known is None:
        return Known()
    return known if isinstance(known, Known) else Known.from_toml(known)
