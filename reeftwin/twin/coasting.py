"""How far a vehicle drifts with its motors off."""

from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.twin.hydrodynamics import total_mass
from reeftwin.twin.parameters import LINEAR
from reeftwin.twin.twin import Twin

_LOW_DRAGS = {"quadratic_drag": (50.0, 75.0, 95.0), "linear_drag": (6.0, 6.0, 16.0)}
_LEAST_LINEAR_DRAG = 5.0  # Under quadratic drag alone a vehicle would creep on for ever.
_UNKNOWN_MASS = 1.3  # Fitted vehicles carry up to this much more water than the published one.


class Coasting(NamedTuple):
    """Along one axis, m dv/dt = −(linear + quadratic · v) v."""

    mass: float
    linear: float
    quadratic: float

    def distance[Speed: (float, Floats)](self, speed: Speed) -> Speed:
        return self.mass / self.quadratic * np.log1p(self.quadratic * speed / self.linear)

    def speed_after(self, delay: float, distance: float) -> float:
        """The speed that can be held for `delay`, and still coast to rest within `distance`."""
        speed = 0.0
        for _ in range(4):  # Newton's method, which rises to the root as the distance is concave.
            slope = delay + self.mass / (self.linear + self.quadratic * speed)
            speed += (distance - delay * speed - self.distance(speed)) / slope
        return speed


def cautious(twin: Twin) -> Twin:
    """Drag that no fit has measured may be far less than the twin says: real vehicles' is."""
    drags = {
        name: tuple(
            value if twin.has_measured(f"{name}.{axis}") else min(value, least)
            for axis, value, least in zip(LINEAR, twin.record[name], leasts, strict=True)
        )
        for name, leasts in _LOW_DRAGS.items()
    }
    return twin.with_parameters(**drags)


def coasting_of(twin: Twin) -> tuple[Coasting, Coasting]:
    """Along the level axis on which it drifts further, and vertically."""
    vehicle = cautious(twin).record
    drags = vehicle["linear_drag"].clip(_LEAST_LINEAR_DRAG), vehicle["quadratic_drag"].clip(1.0)
    masses = np.array(total_mass(vehicle))
    if not twin.has_measured("added_mass.surge", "added_mass.sway"):
        masses[:2] *= _UNKNOWN_MASS
    surge, sway, heave = map(Coasting, *(each.tolist() for each in (masses, *drags)), strict=True)
    return max(surge, sway, key=lambda axis: axis.distance(0.3)), heave
