"""A twin's parameters, in the terms that other simulators take."""

from typing import NamedTuple

import numpy as np

from reeftwin.core.ardusub import PWM_NEUTRAL, PWM_SPAN
from reeftwin.core.arrays import Floats
from reeftwin.twin.hydrodynamics import GRAVITY
from reeftwin.twin.parameters import AXES
from reeftwin.twin.thrusters import MOUNTS, bollard_thrust, installed_gain
from reeftwin.twin.twin import Twin

WATER_DENSITY = 1000.0


class Drag(NamedTuple):
    """With s = axis · ν, the wrench is −(linear + quadratic |s|) s · axis."""

    name: str
    axis: Floats
    """A unit of it as a force and a moment about the centre of gravity."""
    linear: float
    quadratic: float


class Thruster(NamedTuple):
    name: str
    position: Floats
    direction: Floats
    gain: float


def drags(twin: Twin) -> list[Drag]:
    vehicle = twin.record
    centres = np.zeros((3, 3))
    centres[~np.eye(3, dtype=bool)] = vehicle["drag_centre"]
    axes = np.eye(6)
    axes[:3, 3:] = np.cross(centres, np.eye(3))
    linear = np.append(vehicle["linear_drag"], vehicle["linear_spin_drag"])
    quadratic = np.append(vehicle["quadratic_drag"], vehicle["quadratic_spin_drag"])
    return list(map(Drag, AXES, axes, linear, quadratic, strict=False))


def thrusters(twin: Twin) -> list[Thruster]:
    """In ArduSub's order."""
    vehicle = twin.record
    return [
        Thruster(
            f"thruster{motor + 1}",
            mount["position"] + vehicle["thruster_offset"],
            mount["direction"],
            installed_gain(vehicle, motor),
        )
        for motor, mount in enumerate(MOUNTS[twin.frame])
        if mount["direction"].any()
    ]


def thrust_curve(twin: Twin) -> tuple[Floats, Floats]:
    """PWM from full reverse to full forward, and a free T200's newtons at the twin's voltage."""
    vehicle = twin.record
    pwm = PWM_NEUTRAL + np.linspace(-PWM_SPAN, PWM_SPAN, 401)
    return pwm, np.array([bollard_thrust(vehicle, each, vehicle["voltage"]) for each in pwm])


def buoyancy(twin: Twin) -> float:
    """Newtons, under water."""
    return max(twin.record["mass"] * GRAVITY + twin.record["net_buoyancy"], 1e-6)


def inertias(twin: Twin) -> tuple[Floats, Floats]:
    """The rigid body's and the water's. Runs show only their sum, so a fit may give the body one
    that no solid has, and that simulators refuse. The excess then counts as the water's."""
    fitted = twin.record["inertia"]
    rigid = np.minimum(fitted, 0.999 * (fitted.sum() - fitted))
    return rigid, twin.record["added_inertia"] + fitted - rigid
