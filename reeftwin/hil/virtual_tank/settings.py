"""What can be chosen about a virtual tank."""

from typing import Annotated, Self

import pydantic

from reeftwin.core.ardusub import MANUAL, MOTORS, Frame
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Settings
from reeftwin.core.spatial import Vector
from reeftwin.core.tank import load_tank
from reeftwin.hil.virtual_tank.ardusub.parameters import DEFAULTS, DIRECTIONS, FRAMES, MODES
from reeftwin.hil.virtual_tank.faults import parse_fault

_Motor = Annotated[int, pydantic.Field(ge=1, le=MOTORS)]
_Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class TankSettings(Settings):
    """A value that is None is drawn: the start from `layout`, and the others from `seed`."""

    seed: pydantic.NonNegativeInt = 0
    layout: pydantic.NonNegativeInt = 0
    speed: pydantic.PositiveFloat = 1.0
    """The tank's seconds in each real one, where the computer keeps up."""
    vehicles: int = pydantic.Field(default=1, ge=1, le=8)
    """Each is drawn by itself. Faults, ballast and weak motors are the first one's."""
    task: str | None = None
    """Whose own tank and layout it has. For a team or underwater GPS, `coral` by default."""
    gripper: bool = False
    """Whether each vehicle has one, on output 9. It has if its task needs one."""
    video_port: int | None = pydantic.Field(default=None, ge=1, le=65000)
    """Where to send the first vehicle's H.264 video, over RTP."""
    gps_port: int | None = pydantic.Field(default=None, ge=0, le=65000)
    """Where to serve Water Linked's API. Each further vehicle has the next port."""
    nmea_port: int | None = pydantic.Field(default=None, ge=1, le=65000)
    """Where to send NMEA sentences, likewise."""
    healthy: pydantic.NonNegativeInt = 1
    unhealthy: pydantic.NonNegativeInt = 0
    ballast: float = pydantic.Field(default=0.0, ge=-1, le=1)
    """Kilograms of lead, added at the centre of gravity."""
    weak_motors: dict[_Motor, _Share] = pydantic.Field(default_factory=dict)
    """The share of its thrust that each of these has left."""
    mocap_rate: int = pydantic.Field(default=100, ge=1, le=1000)
    lost_share: float = pydantic.Field(default=0.01, ge=0, le=0.5)
    """Of motion-capture frames."""
    marker_rotation: Vector | None = None
    """The marker body's roll, pitch and yaw on the vehicle, in degrees: Rz·Ry·Rx."""
    parameters: dict[str, float] = pydantic.Field(default_factory=dict)
    """ArduSub's, where they differ from this vehicle's. The motors are wired to match."""
    mode: int = MANUAL
    start: Vector | None = None
    """Where the vehicle is held."""
    heading: float | None = None
    """Its yaw there, in degrees to the left of x."""
    boot_time: float | None = pydantic.Field(default=None, ge=0, le=1e6)
    """The seconds on the vehicle's clock at start-up."""
    faults: tuple[str, ...] = ()
    sitl: bool = False
    """Serve physics to ArduSub SITL on the vehicle's port, in place of MAVLink."""
    trace_seconds: float = pydantic.Field(default=900.0, ge=1)
    """How much of the past the trace keeps."""

    @pydantic.field_validator("parameters")
    @classmethod
    def _known(cls, parameters: dict[str, float]) -> dict[str, float]:
        for name, value in parameters.items():
            if name not in DEFAULTS:
                raise ValueError(f"unknown parameter {name!r}; choose from {', '.join(DEFAULTS)}")
            if name == "FRAME_CONFIG" and value not in FRAMES:
                raise ValueError("FRAME_CONFIG is 1 (standard) or 2 (heavy)")
            if name in DIRECTIONS and abs(value) != 1:
                raise ValueError(f"{name} is 1 or -1")
            if abs(value) >= 2**31:
                raise ValueError(f"{name} is too large")
        return parameters

    @pydantic.field_validator("mode")
    @classmethod
    def _available(cls, mode: int) -> int:
        if mode not in MODES:
            raise ValueError(f"choose from {', '.join(map(str, MODES))}")
        return mode

    @pydantic.field_validator("start")
    @classmethod
    def _in_water(cls, start: Vector | None) -> Vector | None:
        water = load_tank(None).water
        if start and not all(
            low < value <= high
            for low, value, high in zip(water.low, start, water.high, strict=True)
        ):
            raise ValueError(f"the water is from {water.low} to {water.high}")
        return start

    @pydantic.model_validator(mode="after")
    def _readable_faults(self) -> Self:
        try:
            for fault in self.faults:
                parse_fault(fault, self.sitl)
        except ReeftwinError as error:
            raise ValueError(str(error)) from None
        return self

    @pydantic.model_validator(mode="after")
    def _possible_together(self) -> Self:
        if self.sitl and (self.vehicles > 1 or self.has_gps):
            raise ValueError("SITL is for one vehicle, with motion capture")
        if self.sitl and self.gripper:
            raise ValueError("under SITL the vehicle has no gripper")
        if self.by_task and (self.start or self.heading is not None):
            raise ValueError("a task's layout places the vehicles itself")
        return self

    @property
    def has_gps(self) -> bool:
        return self.gps_port is not None or self.nmea_port is not None

    @property
    def by_task(self) -> bool:
        return bool(self.task) or self.vehicles > 1 or self.has_gps

    @property
    def frame(self) -> Frame:
        return FRAMES[int(self.parameters.get("FRAME_CONFIG", DEFAULTS["FRAME_CONFIG"]))]

    @property
    def wiring(self) -> list[float]:
        """The direction of each motor. SITL reverses none until it is told to."""
        return [
            self.parameters.get(name, 1 if self.sitl else DEFAULTS[name]) for name in DIRECTIONS
        ]
