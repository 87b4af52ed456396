"""Where the water, the walls and the obstacles are, in the motion-capture frame."""

from typing import Self, TypeAlias

import pydantic
import tomli_w

from reeftwin.core.files import PathLike, Settings, writing

Interval: TypeAlias = tuple[float, float]


class Box(Settings):
    """An axis-aligned box: the lowest and highest value of each coordinate, in metres."""

    x: Interval
    y: Interval
    z: Interval

    @pydantic.field_validator("x", "y", "z")
    @classmethod
    def _ordered(cls, interval: Interval) -> Interval:
        return _require_ordered(interval)

    @property
    def low(self) -> tuple[float, float, float]:
        return self.x[0], self.y[0], self.z[0]

    @property
    def high(self) -> tuple[float, float, float]:
        return self.x[1], self.y[1], self.z[1]


class Tank(Settings):
    """The contents of a `TANK.toml`."""

    x: Interval
    y: Interval
    floor: float
    surface: float
    tracked: Box | None = None
    """Where motion capture holds. All of the water, if not given."""
    obstacles: tuple[Box, ...] = ()
    bodies: dict[str, str | list[str]] = pydantic.Field(default_factory=dict)
    """The motion-capture names of the `vehicle` and of each kind of object."""
    objects: dict[str, list[tuple[float, float]]] = pydantic.Field(default_factory=dict)
    """Where objects with no markers stand, as x and y, by kind."""

    @pydantic.field_validator("x", "y")
    @classmethod
    def _ordered(cls, interval: Interval) -> Interval:
        return _require_ordered(interval)

    @pydantic.model_validator(mode="after")
    def _holds_water(self) -> Self:
        if self.surface <= self.floor:
            raise ValueError("the surface must be above the floor (z points up)")
        if self.tracked and any(
            low >= high for low, high in zip(*self._overlap(self.tracked), strict=True)
        ):
            raise ValueError("the tracked volume is outside the water")
        return self

    @property
    def water(self) -> Box:
        return Box(x=self.x, y=self.y, z=(self.floor, self.surface))

    @property
    def usable(self) -> Box:
        """The water that motion capture covers."""
        x, y, z = zip(*self._overlap(self.tracked or self.water), strict=True)
        return Box(x=x, y=y, z=z)

    @property
    def vehicle_body(self) -> str | None:
        return next(iter(self.names_of("vehicle")), None)

    def names_of(self, kind: str) -> list[str]:
        names = self.bodies.get(kind, [])
        return [names] if isinstance(names, str) else names

    def save(self, path: PathLike, force: bool = False, comment: str = "") -> None:
        heading = "".join(f"# {line}\n" for line in comment.splitlines())
        values = tomli_w.dumps(self.model_dump(exclude_defaults=True))
        with writing(path, force) as draft:
            draft.write_text(heading + values, encoding="utf-8")

    def _overlap(self, box: Box) -> tuple[list[float], list[float]]:
        return list(map(max, self.water.low, box.low)), list(map(min, self.water.high, box.high))


def load_tank(tank: Tank | PathLike | None) -> Tank:
    """Read a `TANK.toml`. With none, the tank is 6 × 3 × 1.5 m, centred on the origin's floor."""
    if tank is None:
        return Tank(x=(-3.0, 3.0), y=(-1.5, 1.5), floor=0.0, surface=1.5)
    return tank if isinstance(tank, Tank) else Tank.from_toml(tank)


def _require_ordered(interval: Interval) -> Interval:
    if interval[0] >= interval[1]:
        raise ValueError("give the lower value first, as in [-3.0, 3.0]")
    return interval
