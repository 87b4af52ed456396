"""Where the water, the walls and the obstacles are, in the motion-capture frame."""

from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
import tomli_w

from reeftwin.core.errors import blaming
from reeftwin.core.files import PathLike, Settings, writing
from reeftwin.core.mesh import Mesh, MeshFile
from reeftwin.core.sea import Current, Seabed, SeabedFile

type Interval = tuple[float, float]

# Each kind of object, and words that suggest it, in the order that they are tried:
# "unhealthy coral" also holds "coral".
_KIND_WORDS = {
    "bucket": ("bucket",),
    "station": ("nursery",),
    "unhealthy_coral": ("unhealthy", "white", "bleach", "bad", "dead", "sick"),
    "healthy_coral": ("coral", "healthy", "orange"),
}
_REEF_DEPTH = 4.0

GRIPPER_SECONDS = 1.0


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


class Compass(Settings):
    """Where the tank lies on the Earth, for underwater GPS. In degrees."""

    bearing: float = pydantic.Field(ge=-360, le=360)
    """Of the x axis, clockwise from north."""
    latitude: float | None = pydantic.Field(default=None, ge=-90, le=90)
    longitude: float | None = pydantic.Field(default=None, ge=-180, le=180)
    """With `latitude`, of the origin. Only NMEA needs them."""
    one_frame: bool = False
    """Whether several Water Linked units have been set up to give positions in the same frame."""


_Pulse = Annotated[int, pydantic.Field(ge=800, le=2200)]


class GripperWiring(Settings):
    """How the vehicle's gripper is driven. The pulses are in µs."""

    output: int = pydantic.Field(ge=7, le=16)
    """The autopilot's, as in SERVOn_FUNCTION."""
    open: _Pulse = 1900
    stop: _Pulse = 1500
    close: _Pulse = 1100
    seconds: float = pydantic.Field(default=GRIPPER_SECONDS, ge=0.1, le=10)
    """From fully open to closed."""

    def pulse_for(self, grip: float) -> int:
        return self.close if grip > 0 else self.open if grip < 0 else self.stop

    def grip_at(self, pulse: float) -> int:
        """1 to close, -1 to open and 0 to stop, as the nearest of its pulses does."""
        return min((0, 1, -1), key=lambda grip: abs(self.pulse_for(grip) - pulse)) if pulse else 0

    @pydantic.model_validator(mode="after")
    def _stops_in_between(self) -> Self:
        if not min(self.open, self.close) < self.stop < max(self.open, self.close):
            raise ValueError("stop must lie between open and close")
        return self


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
    meshes: dict[str, Mesh] = pydantic.Field(default_factory=dict)
    """The lab's own shape for a kind of object. A `TANK.toml` gives each as a `MeshFile`."""
    seabed: Seabed | None = None
    """A `TANK.toml` gives it as a `SeabedFile`."""
    current: Current | None = None
    gps: Compass | None = None
    gripper: GripperWiring | None = None

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        """Also read the files that it names, so that the tank is whole without them."""
        values = _TankFile.from_toml(path).model_dump()
        for kind, entry in values["meshes"].items():
            if "vertices" not in entry:  # As `save` writes it.
                with blaming(f"{path}: meshes.{kind}"):
                    values["meshes"][kind] = MeshFile.checked(entry, "").read(Path(path).parent)
        if (seabed := values["seabed"]) is not None and "heights" not in seabed:
            with blaming(f"{path}: seabed"):
                values["seabed"] = SeabedFile.checked(seabed, "").read(Path(path).parent)
        return cls.checked(values, str(path))

    @pydantic.field_validator("meshes")
    @classmethod
    def _of_known_kinds(cls, meshes: dict[str, Mesh]) -> dict[str, Mesh]:
        if unknown := meshes.keys() - _KIND_WORDS.keys():
            raise ValueError(f"unknown kind {min(unknown)!r}; the kinds: {', '.join(_KIND_WORDS)}")
        return meshes

    @pydantic.field_validator("x", "y")
    @classmethod
    def _ordered(cls, interval: Interval) -> Interval:
        return _require_ordered(interval)

    @pydantic.model_validator(mode="after")
    def _holds_water(self) -> Self:
        if self.surface <= self.floor:
            raise ValueError("the surface must be above the floor (z points up)")
        if self.floor + self.relief >= self.surface:
            raise ValueError("the seabed rises above the surface; its lowest point is the floor")
        if self.tracked and any(
            low >= high for low, high in zip(*self._overlap(self.tracked), strict=True)
        ):
            raise ValueError("the tracked volume is outside the water")
        return self

    @property
    def relief(self) -> float:
        """How far the seabed's highest point is above the floor."""
        return float(self.seabed.grid().max()) if self.seabed else 0.0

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

    def enlarged(self, areas: float) -> Self:
        """Of the same shape, with `areas` times the floor and the tracked floor."""

        def stretched(box: Box | Self) -> dict[str, Interval]:
            def about(middle: float, ends: Interval) -> Interval:
                low, high = (middle + (end - middle) * areas**0.5 for end in ends)
                return low, high

            return {"x": about(sum(self.x) / 2, box.x), "y": about(sum(self.y) / 2, box.y)}

        tracked = self.tracked and self.tracked.model_copy(update=stretched(self.tracked))
        return self.model_copy(update={**stretched(self), "tracked": tracked})

    def at_sea(self, reef: bool, current: float) -> Self:
        """With the built-in reef, in deeper water, and a `current`, unless it has its own."""
        changes: dict[str, Any] = {}
        if reef and not self.seabed:
            seabed = Seabed.reef(self.x[1] - self.x[0], self.y[1] - self.y[0])
            water = self.floor, max(self.surface, self.floor + _REEF_DEPTH)
            tracked = self.tracked and self.tracked.model_copy(update={"z": water})
            changes = {"seabed": seabed, "surface": water[1], "tracked": tracked}
        if current and not self.current:
            changes["current"] = Current(speed=current)
        return self.model_copy(update=changes)

    def description(self) -> str:
        length, width = self.x[1] - self.x[0], self.y[1] - self.y[0]
        return f"{length:.2f} × {width:.2f} m, with {self.surface - self.floor:.2f} m of water"

    def save(self, path: PathLike, force: bool = False, comment: str = "") -> None:
        heading = "".join(f"# {line}\n" for line in comment.splitlines())
        values = tomli_w.dumps(self.model_dump(exclude_defaults=True))
        with writing(path, force) as draft:
            draft.write_text(heading + values, encoding="utf-8")

    def _overlap(self, box: Box) -> tuple[list[float], list[float]]:
        return list(map(max, self.water.low, box.low, strict=True)), list(
            map(min, self.water.high, box.high, strict=True)
        )


class _TankFile(Settings):
    """A `TANK.toml` before its files are read."""

    model_config = pydantic.ConfigDict(extra="allow")

    meshes: dict[str, dict[str, Any]] = pydantic.Field(default_factory=dict)
    seabed: dict[str, Any] | None = None


def guess_kind(name: str) -> str | None:
    """The kind of object that a body's name suggests."""
    kinds = (kind for kind, words in _KIND_WORDS.items() if any(w in name.lower() for w in words))
    return next(kinds, None)


def load_tank(tank: Tank | PathLike | None) -> Tank:
    """Read a `TANK.toml`. With none, the tank is 6 × 3 × 1.5 m, centred on the origin's floor."""
    if tank is None:
        return Tank(x=(-3.0, 3.0), y=(-1.5, 1.5), floor=0.0, surface=1.5)
    return tank if isinstance(tank, Tank) else Tank.from_toml(tank)


def _require_ordered(interval: Interval) -> Interval:
    if interval[0] >= interval[1]:
        raise ValueError("give the lower value first, as in [-3.0, 3.0]")
    return interval
