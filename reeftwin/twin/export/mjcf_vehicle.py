"""Fossen's model, as nearly as MuJoCo's own elements can put it."""

from xml.etree.ElementTree import Element

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.twin.export.markup import add, remark
from reeftwin.twin.export.quantities import (
    WATER_DENSITY,
    buoyancy,
    drags,
    inertias,
    thrust_curve,
    thrusters,
)
from reeftwin.twin.hydrodynamics import GRAVITY
from reeftwin.twin.thrusters import with_residual
from reeftwin.twin.twin import Twin

TIME_STEP = 0.002

_SPECK = 1e-6  # The mass and inertia of a body that is only there to carry something else.
_FASTEST = 20.0  # In m/s or rad/s. The drag is exact up to here.
_DISC_THICKNESS = 0.01  # Of its diameter. MuJoCo's quadrature fails for thinner ones.
_UNSEEN = {"contype": 0, "conaffinity": 0, "group": 5}


def add_vehicle_physics(root: Element, hull: Element, twin: Twin) -> None:
    """Give the body `hull`, which has only its shapes, all that moves it."""
    shapes = list(hull)
    del hull[:]
    _add_inertia(hull, twin)
    remark(hull, "Buoyancy, at its centre.")
    lift = buoyancy(twin) / (_SPECK * GRAVITY)
    centre = add(hull, "body", name="buoyancy", pos=twin.record["buoyancy_centre"], gravcomp=lift)
    add(centre, "inertial", pos=(0, 0, 0), mass=_SPECK, diaginertia=np.full(3, _SPECK**2))
    add(hull, "site", name="centre")
    add(hull, "site", name="markers", pos=twin.record["marker_offset"])
    actuators = add(root, "actuator")
    _add_thrusters(hull, actuators, twin)
    _add_drag(actuators, twin)
    hull.extend(shapes)
    custom = add(root, "custom")
    for name, values in zip(("pwm", "thrust"), thrust_curve(twin), strict=True):
        add(custom, "numeric", name=name, data=values.round(4))
    for name in ("load_sag", "inflow_loss"):
        add(custom, "numeric", name=name, data=twin.record[name])


def _add_inertia(hull: Element, twin: Twin) -> None:
    vehicle = twin.record
    rigid, water = inertias(twin)
    add(hull, "inertial", pos=(0, 0, 0), mass=vehicle["mass"], diaginertia=rigid)
    remark(hull, "Armature is the added mass: it resists acceleration, and weighs nothing.")
    surge, sway, heave = vehicle["added_mass"]
    masses = ((surge + sway) / 2, (surge + sway) / 2, heave)
    for name, axis, mass in zip("xyz", np.eye(3), masses, strict=True):
        add(hull, "joint", name=name, type="slide", axis=axis, armature=mass)
    # MuJoCo refuses a lopsided inertia, so pad every axis and take it back as armature.
    padding = max(float(2 * water.max() - water.sum()), 0.0) + _SPECK
    add(hull, "joint", name="attitude", type="ball", armature=-padding)
    remark(hull, "The water that turns with the hull.")
    body = add(hull, "body", name="added_inertia")
    add(body, "inertial", pos=(0, 0, 0), mass=_SPECK, diaginertia=water + padding)

    remark(hull, "Discs whose added mass gives the Munk moment. They have no drag.")
    excess = vehicle["munk"] * (vehicle["added_mass"] - vehicle["added_mass"].min())
    for thin, mass in enumerate(excess):
        # A disc carries 8/3 ρ r³ along its axis.
        size = np.full(3, max(np.cbrt(3 / 8 * mass / WATER_DENSITY), 1e-3))
        size[thin] *= _DISC_THICKNESS
        _add_fluid_shape(hull, size)
    # The armature already carries the mean horizontal mass around a turn, and a Magnus force on
    # a speck takes the discs' share of it back. It also keeps MuJoCo's own drag off this body.
    radius = 1e-3
    displaced = WATER_DENSITY * 4 / 3 * np.pi * radius**3
    _add_fluid_shape(body, np.full(3, radius), magnus=excess[:2].mean() / displaced)


def _add_fluid_shape(body: Element, size: Floats, magnus: float = 0.0) -> None:
    add(
        body,
        "geom",
        type="ellipsoid",
        size=size,
        fluidshape="ellipsoid",
        fluidcoef=(0, 0, 0, 0, magnus),
        **_UNSEEN,
    )


def _add_thrusters(hull: Element, actuators: Element, twin: Twin) -> None:
    late_steps, lag = round(twin.record["thrust_delay"] / TIME_STEP), twin.record["thrust_lag"]
    response = {"dyntype": "filterexact", "dynprm": lag, "actearly": "true"} if lag else {}
    if late_steps:
        response |= {"delay": late_steps * TIME_STEP, "nsample": late_steps + 1, "interp": "linear"}
    limits = thrust_curve(twin)[1][[0, -1]]
    for name, position, direction, gain in thrusters(twin):
        add(hull, "site", name=name, pos=position)
        force, moment = np.split(
            with_residual(twin.record, np.r_[direction, np.cross(position, direction)]), 2
        )
        gear = (*force, *(moment - np.cross(position, force)))
        add(
            actuators,
            "general",
            name=name,
            site=name,
            gear=gear,
            gainprm=gain,
            ctrlrange=limits,
            **response,
        )


def _add_drag(actuators: Element, twin: Twin) -> None:
    """No other element has a quadratic term along an axis of the body."""
    remark(
        actuators,
        "Drag. A muscle's force-velocity curve is 1 + 2v - v|v|. The bias cancels all but its last "
        "term and adds the linear drag, and ctrlrange holds it on.",
    )
    for name, axis, linear, quadratic in drags(twin):
        peak = quadratic * _FASTEST**2
        add(
            actuators,
            "general",
            name=f"{name}_drag",
            site="centre",
            gear=axis,
            group=3,
            ctrlrange="-1 -0.999999999999",
            lengthrange=(-1, 1),
            gaintype="muscle",
            # range, force, scale, lmin, lmax, vmax, fpmax and fvmax: a site stays at length 1.
            gainprm=(0, 2, peak, 1, 0.5, 1.5, _FASTEST, 1, 2),
            biastype="affine",
            biasprm=(-peak, 0, -2 * peak / _FASTEST - linear),
        )
