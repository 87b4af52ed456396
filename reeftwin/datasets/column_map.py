"""A `MAP.toml`: how a table differs from the layout that needs no map."""

from collections.abc import Collection, Iterable
from typing import Literal, Self

import pydantic

from reeftwin.core.ardusub import MOTORS, Frame
from reeftwin.core.files import Settings
from reeftwin.core.frames import Axes
from reeftwin.datasets.run import COLUMNS

_TABLE_STREAMS = {name: COLUMNS[name] for name in ("pose", "velocity", "pwm", "sticks", "battery")}
POSITION, QUATERNION = COLUMNS["pose"][:3], COLUMNS["pose"][3:]
EULER = ("roll", "pitch", "yaw")
STANDARD_MOTORS = 6


class Units(Settings):
    """A unit left out is SI, and the import checks that the values look it."""

    time: Literal["s", "ms", "us", "ns", "min", "day"] = "s"
    position: Literal["m", "cm", "mm"] = "m"
    angle: Literal["rad", "deg"] = "rad"
    velocity: Literal["m/s", "cm/s", "mm/s"] = "m/s"
    angular_velocity: Literal["rad/s", "deg/s"] = "rad/s"
    voltage: Literal["V", "mV"] = "V"

    def states(self, quantity: str) -> bool:
        return quantity in self.model_fields_set


class ColumnMap(Settings):
    """The contents of a `MAP.toml`. The defaults describe a table that needs none."""

    rate: pydantic.StrictFloat | None = pydantic.Field(default=None, ge=1e-3, le=1e6)
    """Rows a second, for a table with no time column."""
    world: str = "z-up"
    body: str = "forward-left-up"
    euler: Literal["ZYX", "ZXY", "YXZ", "YZX", "XYZ", "XZY"] | None = None
    """The order of the product of roll, pitch and yaw, which then replace the quaternion."""
    velocity_frame: Literal["body", "world"] = "body"
    """The axes of `u v w`. The rates `p q r` are always about the body's."""
    frame: Frame | None = None
    """`standard` has six thrusters. Left out, it is the Heavy unless a log says otherwise."""
    reversed_motors: tuple[pydantic.StrictInt, ...] = ()
    negate: tuple[str, ...] = ()
    """Quantities, by our names, whose sign is opposite in the table."""
    ignore: tuple[str, ...] = ()
    """Streams to leave out."""
    columns: dict[str, str] = pydantic.Field(default_factory=dict)
    """The table's name for each quantity, by ours."""
    units: Units = Units()

    @property
    def axes(self) -> Axes:
        return Axes(self.world, self.body)

    @property
    def motors(self) -> int:
        return STANDARD_MOTORS if self.frame == "standard" else MOTORS

    @property
    def streams(self) -> dict[str, tuple[str, ...]]:
        """The quantities that each stream is made from."""
        streams = _TABLE_STREAMS | {"pose": POSITION + (EULER if self.euler else QUATERNION)}
        streams["pwm"] = streams["pwm"][: self.motors]
        return {name: streams[name] for name in streams if name not in self.ignore}

    def column(self, quantity: str) -> str:
        return self.columns.get(quantity, quantity)

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        Axes(self.world, self.body)
        if not self.euler and self.columns.keys() & EULER:
            raise ValueError('roll, pitch and yaw need their order, such as euler = "ZYX"')
        if self.euler and self.columns.keys() & QUATERNION:
            raise ValueError("give either euler or a quaternion's columns")
        if self.rate and ("time" in self.columns or self.units.states("time")):
            raise ValueError("give either a rate or a time column")
        measured = [name for names in _TABLE_STREAMS.values() for name in names]
        measured = [name for name in measured if name not in COLUMNS["pwm"][self.motors :]]
        measured += EULER if self.euler else ()
        _require_among("columns", self.columns, ["time", *measured])
        _require_among("negate", self.negate, [n for n in measured if n not in COLUMNS["pwm"]])
        _require_among("ignore", self.ignore, [name for name in _TABLE_STREAMS if name != "pose"])
        _require_among("reversed_motors", self.reversed_motors, range(1, self.motors + 1))
        return self

    @pydantic.model_validator(mode="after")
    def _one_quantity_a_column(self) -> Self:
        readers: dict[str, str] = {}
        for quantity in ("time", *(name for names in self.streams.values() for name in names)):
            column = self.column(quantity)
            if readers.setdefault(column, quantity) != quantity:
                raise ValueError(f"columns: {readers[column]} and {quantity} both read {column!r}")
        return self


def _require_among(key: str, given: Iterable[object], choices: Collection[object]) -> None:
    for value in given:
        if value not in choices:
            raise ValueError(f"{key}: {value!r} is not one of {', '.join(map(str, choices))}")
