"""A twin as a Gazebo model, and a world that floats it."""

from xml.etree.ElementTree import Element

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.twin.export.gazebo_coefficients import drag_coefficients, munk_coefficients
from reeftwin.twin.export.markup import add, add_each, document, remark
from reeftwin.twin.export.quantities import (
    WATER_DENSITY,
    Thruster,
    buoyancy,
    inertias,
    thrust_curve,
    thrusters,
)
from reeftwin.twin.hydrodynamics import GRAVITY, HULL
from reeftwin.twin.twin import Twin

_SDF_VERSION = "1.10"
_MODEL, _LINK = "bluerov2", "base_link"
_PROPELLER_MASS, _PROPELLER_INERTIA = 1e-3, 1e-9

_HEADING = f"""\
A reeftwin twin for Gazebo Harmonic or later, with its default DART physics. Body forward-left-up,
SI units, origin at the centre of gravity. Its world needs the Buoyancy system, with water of
{WATER_DENSITY:g} kg/m³: world.sdf is one, with a copy of the model.

Thrusters take newtons, as a gz.msgs.Double on /model/{_MODEL}/joint/thrusterN_joint/cmd_thrust.

As in the twin: mass, inertia, added mass, Coriolis terms, buoyancy and its righting moment, linear
drag with its centres, and the thrusters' places and limits.
Approximate: quadratic drag at a centre away from the centre of gravity, while the vehicle both
moves and turns.
Not expressed: the thrusters' curve, delay and lag, their loss of thrust to inflow and load, and
the tank with its surface."""


def gazebo_files(twin: Twin) -> dict[str, str]:
    """The text of each file in a model's folder, by its name."""
    return {
        "model.sdf": document(_model(twin), _HEADING),
        "model.config": document(_config(twin)),
        "world.sdf": document(_world(twin), _HEADING),
    }


def _model(twin: Twin) -> Element:
    root = Element("sdf", version=_SDF_VERSION)
    model = add(root, "model", name=_MODEL)
    mounted = thrusters(twin)
    link = add(model, "link", name=_LINK)
    rigid, water = inertias(twin)
    inertial = _add_inertial(link, twin.record["mass"] - _PROPELLER_MASS * len(mounted), rigid)
    remark(inertial, "Positive here. Don't also give the plugin xDotU and its kin.")
    added = zip(
        ("xx", "yy", "zz", "pp", "qq", "rr"), (*twin.record["added_mass"], *water), strict=True
    )
    add_each(add(inertial, "fluid_added_mass"), **dict(added))
    _add_displacement(link, twin)
    add(add(add(add(link, "visual", name="hull"), "geometry"), "box"), "size", HULL)

    plugin = _add_system(model, "Hydrodynamics")
    add_each(plugin, link_name=_LINK, disable_added_mass="true", disable_coriolis="true")
    remark(plugin, "Drag is negative. xUabsU multiplies u|u|; xUU would multiply u·u.")
    add_each(plugin, **drag_coefficients(twin))
    if munk := munk_coefficients(twin):
        remark(
            plugin, "These weaken the Munk moment. They do no work, though Gazebo warns of them."
        )
        add_each(plugin, **munk)
    losses = (f"{name} is {twin.record[name]:.4f}" for name in ("load_sag", "inflow_loss"))
    remark(model, f"For whatever commands the thrusters: the twin's {' and its '.join(losses)}.")
    limits = thrust_curve(twin)[1][[0, -1]]
    for thruster in mounted:
        _add_thruster(model, thruster, limits)
    return root


def _add_inertial(link: Element, mass: float, inertia: Floats) -> Element:
    inertial = add(link, "inertial")
    add(inertial, "mass", mass)
    ixx, iyy, izz = inertia
    add_each(add(inertial, "inertia"), ixx=ixx, ixy=0, ixz=0, iyy=iyy, iyz=0, izz=izz)
    return inertial


def _add_displacement(link: Element, twin: Twin) -> None:
    """Two side plates, so that contacts still meet the hull's outline."""
    volume = buoyancy(twin) / (WATER_DENSITY * GRAVITY)
    remark(link, f"Buoyancy comes from these: {volume:.6f} m³, around the centre of buoyancy.")
    length, width, height = HULL
    thickness = volume / (2 * length * height)
    for name, side in (("left", 1), ("right", -1)):
        plate = add(link, "collision", name=name)
        centre = twin.record["buoyancy_centre"] + (0, side * (width - thickness) / 2, 0)
        add(plate, "pose", (*centre, 0, 0, 0))
        add(add(add(plate, "geometry"), "box"), "size", (length, thickness, height))


def _add_thruster(model: Element, thruster: Thruster, limits: Floats) -> None:
    name, joint_name = thruster.name, f"{thruster.name}_joint"
    remark(model, f"{name} gives {thruster.gain:.4f} of a free T200's thrust.")
    link = add(model, "link", name=name)
    add(link, "pose", (*thruster.position, 0, 0, 0))
    _add_inertial(link, _PROPELLER_MASS, np.full(3, _PROPELLER_INERTIA))
    joint = add(model, "joint", name=joint_name, type="revolute")
    add_each(joint, parent=_LINK, child=name)
    add(add(joint, "axis"), "xyz", thruster.direction)
    add_each(
        _add_system(model, "Thruster"),
        namespace=_MODEL,
        joint_name=joint_name,
        velocity_control="true",
        min_thrust_cmd=thruster.gain * limits[0],
        max_thrust_cmd=thruster.gain * limits[1],
    )


def _add_system(parent: Element, name: str, library: str | None = None) -> Element:
    filename = f"gz-sim-{library or name.lower()}-system"
    return add(parent, "plugin", filename=filename, name=f"gz::sim::systems::{name}")


def _config(twin: Twin) -> Element:
    root = Element("model")
    add(root, "name", twin.name)
    add(root, "sdf", "model.sdf", version=_SDF_VERSION)
    return root


def _world(twin: Twin) -> Element:
    root = Element("sdf", version=_SDF_VERSION)
    world = add(root, "world", name="open_water")
    add(world, "gravity", (0, 0, -GRAVITY))
    _add_system(world, "Physics")
    _add_system(world, "UserCommands", "user-commands")
    _add_system(world, "SceneBroadcaster", "scene-broadcaster")
    add(_add_system(world, "Buoyancy"), "uniform_fluid_density", WATER_DENSITY)
    world.extend(_model(twin))  # Gazebo doesn't look beside a world for what it includes.
    return root
