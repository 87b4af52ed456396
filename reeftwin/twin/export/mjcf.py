"""A twin and its scene as one MJCF file, in nothing but MuJoCo's own elements."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from reeftwin.core.tank import Tank
from reeftwin.twin.export.markup import add, as_text, document, remark
from reeftwin.twin.export.mjcf_vehicle import TIME_STEP, add_vehicle_physics
from reeftwin.twin.export.quantities import WATER_DENSITY
from reeftwin.twin.hydrodynamics import GRAVITY
from reeftwin.twin.measured_scene import MeasuredScene, TrackedObject
from reeftwin.twin.models import (
    OBJECT_MODELS,
    add_hull_shapes,
    attach_object,
    empty_model,
    object_height,
    tank_model,
)
from reeftwin.twin.terrain import Terrain
from reeftwin.twin.thrusters import FULL_THRUST
from reeftwin.twin.twin import Twin

_HEADING = f"""\
A reeftwin twin for plain MuJoCo 4.2. World z up, body forward-left-up, SI units.
qpos and qvel are laid out as a free joint's, at the centre of gravity.

The first controls are the thrusters, in ArduSub's order: each is a free T200's thrust in newtons.
Ignore the other controls: they are the drag's. MuJoCo has no element for the thrust curve or its
losses, so to drive by PWM, use this file's numerics at each step:

  T = interp(your_pwm, pwm, thrust)
  T = T / (1 + load_sag * sum(|T|) / {FULL_THRUST})
  ctrl = T - inflow_loss * sqrt({FULL_THRUST} * |T|) * actuator_velocity

As in the twin: mass, inertia with the water's, buoyancy and its righting moment, drag with its
centres, and the thrusters' places, gains, limits, delay and lag.
Only near level: added mass. MuJoCo holds it along the world's axes, so the vertical has heave's,
and both horizontals have the mean of surge's and sway's.
Not expressed: currents, the learned residual's part for the load, and the surface. That is only
drawn, so the vehicle can rise past it."""

_MARKER_REACH = 0.1  # How far markers may stand above an object.
_START_DEPTH = 0.5


def mjcf_text(twin: Twin) -> str:
    scene = twin.scene or MeasuredScene()
    shapes = _shapes(twin, scene)
    root = Element("mujoco", model=as_text(twin.name))
    add(root, "compiler", angle="radian")
    add(
        root,
        "option",
        timestep=TIME_STEP,
        integrator="implicitfast",
        gravity=(0, 0, -GRAVITY),
        density=WATER_DENSITY,
    )
    root.extend(shapes.findall("asset"))
    (world,) = shapes.findall("worldbody")
    root.append(world)
    if scene.water_level is not None:
        x, y = (scene.tank.x, scene.tank.y) if scene.tank else ((-5, 5), (-5, 5))
        add(
            world,
            "site",
            name="surface",
            type="box",
            pos=(np.mean(x), np.mean(y), scene.water_level),
            size=(np.ptp(x) / 2, np.ptp(y) / 2, 0.001),
            rgba=(0.3, 0.6, 0.9, 0.15),
        )
    for light in world.iter("light"):  # The surface would shade the whole tank.
        light.set("castshadow", "false")
    if scene.objects:
        remark(world, "The measured pose of each tracked body.")
    for each in scene.objects:
        add(world, "site", name=f"tracked {each.name}", pos=each.position, quat=each.attitude)
    (hull,) = world.findall("body[@name='hull']")
    add_vehicle_physics(root, hull, twin)
    return document(root, _HEADING)


def _shapes(twin: Twin, scene: MeasuredScene) -> Element:
    """The tank, the hull and the objects, as the twin's own simulation has them."""
    tank = scene.tank
    root = tank_model(tank) if tank else empty_model("open_water")
    add_hull_shapes(root.worldbody.add("body", name="hull", pos=_start(scene)), twin)
    for each in scene.objects:
        if each.kind in OBJECT_MODELS:
            frame = attach_object(root, each.kind, tank)
            frame.pos = (*each.position[:2], _base_height(each, each.kind, scene))
            # A marker body's axes are arbitrary, so its tilt says nothing of the object's.
            frame.quat = (math.cos(each.heading / 2), 0, 0, math.sin(each.heading / 2))
    if tank:
        for kind in filter(OBJECT_MODELS.__contains__, tank.objects):
            for place in tank.objects[kind]:
                attach_object(root, kind, tank).pos = (*place, _ground(tank, place))
    shapes = ElementTree.fromstring(root.to_xml_string(precision=6))
    for element in shapes.iter():  # Without dm_control's bookkeeping.
        element.attrib.pop("class", None)
        if "//unnamed" in (name := element.get("name", "")):
            del element.attrib["name"]
        elif name.endswith("/"):
            element.set("name", name[:-1])
    return shapes


def _base_height(tracked: TrackedObject, kind: str, scene: MeasuredScene) -> float:
    """The floor, if the markers can be on an object that stands there."""
    height, tank = tracked.position[2], scene.tank
    if tank:
        ground = _ground(tank, tracked.position)
        return ground if height < ground + object_height(kind, tank) + _MARKER_REACH else height
    return height


def _ground(tank: Tank, place: tuple[float, ...]) -> float:
    return tank.floor + float(Terrain(tank).under(np.array(place)))


def _start(scene: MeasuredScene) -> tuple[float, float, float]:
    if tank := scene.tank:
        x, y = np.mean([tank.usable.x, tank.usable.y], axis=1)
        return x, y, max(tank.surface - _START_DEPTH, (tank.floor + tank.surface) / 2)
    return 0.0, 0.0, 0.0 if scene.surface is None else scene.surface - _START_DEPTH
