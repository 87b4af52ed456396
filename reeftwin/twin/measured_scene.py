"""What a twin's runs showed of the tank, in their motion-capture frame."""

import math

import pydantic

from reeftwin.core.files import Settings
from reeftwin.core.tank import Tank

SURFACE_TOLERANCE = 0.1
"""Metres. A depth sensor's zero and its place on the hull can explain this much."""

_LARGEST_CORRECTION = 0.3  # Beyond it, a bad zero or another frame is likelier than a new level.


class TrackedObject(Settings):
    name: str
    """In motion capture."""
    kind: str | None
    position: tuple[float, float, float]
    attitude: tuple[float, float, float, float]
    """With `position`, the pose of its marker body where it last stood still."""
    run: str
    """The run that showed it there."""
    moved: pydantic.NonNegativeFloat = 0.0
    """Metres from there to the furthest place where it had stood before."""

    @property
    def heading(self) -> float:
        """Where its marker body's x axis points, in radians from the world's."""
        w, x, y, z = self.attitude
        return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


class MeasuredScene(Settings):
    described: Tank | None = None
    """The tank that the runs were recorded in, as its file gave it."""
    surface: float | None = None
    """From the depth sensor and motion capture."""
    surface_range: pydantic.NonNegativeFloat = 0.0
    """How far apart the runs put it."""
    objects: tuple[TrackedObject, ...] = ()
    other_runs: tuple[str, ...] = ()
    """Those left out, for having been recorded in another tank."""

    @property
    def tank(self) -> Tank | None:
        """The described tank, filled to the measured surface if that can be believed."""
        tank, surface = self.described, self.surface
        if tank is None or surface is None:
            return tank
        if abs(surface - tank.surface) > _LARGEST_CORRECTION or surface <= tank.usable.z[0]:
            return tank
        return tank.model_copy(update={"surface": surface})

    @property
    def water_level(self) -> float | None:
        """The surface to simulate: the tank's, or with no tank the measured one."""
        return self.tank.surface if self.tank else self.surface

    def disagreement(self, tank: Tank) -> str | None:
        """A warning, if `tank` has its surface elsewhere than the runs had."""
        if self.surface is None or abs(self.surface - tank.surface) <= SURFACE_TOLERANCE:
            return None
        return (
            f"The tank's file has the surface at {tank.surface:.2f} m, and the runs had it at "
            f"{self.surface:.2f} m: check the water's level and the depth sensor's zero"
        )
