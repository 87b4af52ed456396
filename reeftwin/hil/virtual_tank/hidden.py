"""What a seed decides, and a client is never told."""

import math
from dataclasses import dataclass, replace

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.spatial import ZERO, Vector
from reeftwin.core.tank import Compass
from reeftwin.hil.virtual_tank.settings import TankSettings
from reeftwin.twin.hydrodynamics import GRAVITY
from reeftwin.twin.parameters import Value
from reeftwin.twin.twin import Twin, load_twin

COMPASS = Compass(bearing=70, latitude=-20, longitude=-130, one_frame=True)
"""Where the tank is, for underwater GPS: made up."""

_LEAD_IN_WATER = 1 - 1 / 11.3  # Of its weight in air.

# A real vehicle's values, and the share by which each may differ from them.
_TYPICAL: dict[str, tuple[Value, float]] = {
    "inertia": ((0.26, 0.23, 0.37), 0.1),
    "added_mass": ((10, 11, 22), 0.25),
    "added_inertia": ((0.19, 0.14, 0.22), 0.25),
    "linear_drag": ((8, 8, 15), 0.3),
    "quadratic_drag": ((55, 100, 85), 0.25),
    "linear_spin_drag": ((0.7, 0.7, 0.2), 0.3),
    "quadratic_spin_drag": ((0.8, 0.4, 1.5), 0.3),
    "munk": (0.3, 0.3),
    "horizontal_gain": (0.95, 0.05),
    "vertical_gain": (0.85, 0.1),
    "motor_gain": ((1,) * MOTORS, 0.05),
    "reverse_ratio": (0.776, 0.05),
    "dead_band": (28, 0.1),
    "thrust_delay": (0.03, 0.3),
    "thrust_lag": (0.08, 0.25),
    "inflow_loss": (0.2, 0.3),
    "load_sag": (0.05, 0.3),
    "thruster_offset": ((0, 0, 0.06), 0.25),
}


@dataclass(frozen=True)
class Hidden:
    """In SI units. Each drift is a share of the time that passes."""

    twin: Twin
    marker_rotation: Vector
    """Roll, pitch and yaw, in degrees."""
    restart_delay: float
    tether_pull: float
    battery_resistance: float
    link_delay: float
    boot_time: float
    heading_offset: float
    gyro_bias: Vector
    mocap_offset: float
    mocap_drift: float
    force_bias: Vector = ZERO


def draw_hidden(settings: TankSettings, vehicle: int = 0) -> Hidden:
    """An override in `settings` changes nothing else that the seed decides."""
    rng = np.random.default_rng([settings.seed, 0, vehicle] if vehicle else [settings.seed, 0])
    if vehicle:
        settings = settings.model_copy(update={"ballast": 0.0, "weak_motors": {}})

    def within(*limits: float) -> Vector:
        x, y, z = (rng.uniform(-limit, limit) for limit in limits)
        return x, y, z

    parameters = {
        name: (np.asarray(value) * (1 + share * rng.uniform(-1, 1, np.shape(value)))).tolist()
        for name, (value, share) in _TYPICAL.items()
    }
    parameters |= {
        "net_buoyancy": rng.uniform(0.1, 1.0),
        "buoyancy_centre": np.add(within(0.0005, 0.0005, 0.004), (0, 0, 0.016)).tolist(),
        "voltage": rng.uniform(15.8, 16.6),
        "marker_offset": np.add(within(0.08, 0.05, 0.04), (0, 0, 0.08)).tolist(),
    }
    parameters["mass"] = load_twin().record["mass"] + settings.ballast
    parameters["net_buoyancy"] -= settings.ballast * GRAVITY * _LEAD_IN_WATER
    for motor, share in settings.weak_motors.items():
        parameters["motor_gain"][motor - 1] *= share
    name = f"virtual-tank-{settings.seed}" + f"-{vehicle + 1}" * bool(vehicle)
    marker_rotation, boot_time = within(4, 4, 180), rng.uniform(30, 600)
    hidden = Hidden(
        twin=Twin(name=name, frame=settings.frame, parameters=parameters, simulated=True),
        marker_rotation=settings.marker_rotation or marker_rotation,
        restart_delay=rng.uniform(0.03, 0.07),
        tether_pull=rng.uniform(0.15, 0.4),
        battery_resistance=rng.uniform(0.015, 0.03),
        link_delay=rng.uniform(0.005, 0.015),
        boot_time=boot_time if settings.boot_time is None else settings.boot_time,
        heading_offset=rng.uniform(-math.pi, math.pi),
        gyro_bias=within(0.001, 0.001, 0.001),
        mocap_offset=rng.uniform(5, 3000),
        mocap_drift=rng.uniform(-40e-6, 40e-6),
    )
    if not settings.has_gps:
        return hidden
    # Only a flight by GPS relies on the compass and the accelerometer.
    heading = math.radians(COMPASS.bearing + rng.uniform(-3, 3))
    return replace(hidden, heading_offset=heading, force_bias=within(0.05, 0.05, 0.05))
