"""What a fit solves for: a vehicle's parameters and each run's disturbance, as one vector.

Its coordinates are standardised, so that every declared prior has a width of one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.identification.knowledge import Prior
from reeftwin.identification.open_water import DISTURBANCE
from reeftwin.twin.history import PHYSICAL_TERMS, Structure
from reeftwin.twin.parameters import LOWER, NAMES, UPPER, elements_of, standardise, unstandardise

DISTURBANCES = {
    "none": (),
    "steady": ("force_x", "force_y", "yaw_moment"),
    "tether": ("force_x", "force_y", "yaw_moment", "stiffness", "attachment"),
}
ALL_PHYSICS = Structure(terms=PHYSICAL_TERMS, disturbance="tether")
UNDISTURBED = Structure(terms=PHYSICAL_TERMS, disturbance="none")

PARAMETER_COUNT = len(NAMES)

# The prior's width and the bounds of each field of `DISTURBANCE`.
_WIDTHS = np.array([1.0, 1.0, 0.1, 0.4, 0.15])
_LOWER = np.array([-30.0, -30.0, -5.0, 0.0, -0.4]) / _WIDTHS
_UPPER = np.array([30.0, 30.0, 5.0, 20.0, 0.4]) / _WIDTHS


@dataclass(frozen=True)
class Unknowns:
    prior: Prior
    runs: int
    velocity_logged: bool = False

    @cached_property
    def centre(self) -> Floats:
        return np.append(standardise(self.prior.twin.vector), np.zeros(self.runs * len(_WIDTHS)))

    @cached_property
    def precision(self) -> Floats:
        return block_diag(np.linalg.inv(self.prior.covariance), np.eye(self.runs * len(_WIDTHS)))

    @cached_property
    def bounds(self) -> Floats:
        """(2, unknown)"""
        return np.hstack([standardise([LOWER, UPPER]), np.tile([_LOWER, _UPPER], self.runs)])

    @cached_property
    def _values(self) -> Floats:
        return self.prior.twin.vector

    def free_in(self, structure: Structure) -> Flags:
        chosen = ~structure.omitted
        if not self.velocity_logged:
            chosen &= ~elements_of("velocity_offset")
        disturbed = np.isin(DISTURBANCE.names or (), DISTURBANCES[structure.disturbance])
        return np.append(
            self.prior.free & chosen | self.prior.measured, np.tile(disturbed, self.runs)
        )

    def parked_in(self, structure: Structure) -> Floats:
        """Where the unknowns that aren't free stay: at the prior, where most parts are absent.

        A published twin has an ideal fluid's Munk moment, so leaving that out takes it away.
        """
        parked = self.centre.copy()
        if self.prior.twin.made_by is None:
            unmeasured = self.prior.free & ~self.prior.measured
            parked[:PARAMETER_COUNT][structure.omitted & elements_of("munk") & unmeasured] = 0
        return parked

    def columns(self, run: int) -> Ints:
        """The unknowns that bear on one run."""
        first = PARAMETER_COUNT + run * len(_WIDTHS)
        return np.r_[:PARAMETER_COUNT, first : first + len(_WIDTHS)]

    def vehicles(self, points: Floats) -> Floats:
        """The parameter vectors of `points`. What hasn't moved keeps the prior's exact value."""
        coordinates = points[..., :PARAMETER_COUNT]
        unmoved = coordinates == self.centre[:PARAMETER_COUNT]
        return np.where(unmoved, self._values, unstandardise(coordinates))

    def disturbances(self, points: Floats) -> Floats:
        """(..., run, field of `DISTURBANCE`), for the runs whose columns `points` has."""
        return points[..., PARAMETER_COUNT:].reshape(*points.shape[:-1], -1, len(_WIDTHS)) * _WIDTHS
