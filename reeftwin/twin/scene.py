"""The scene: a tank, vehicles and objects, attached to each other and compiled."""

from dataclasses import dataclass
from typing import Any

import mujoco

from reeftwin.core.tank import Tank
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.fish import Cage, Shoal
from reeftwin.twin.gripper import Grippers
from reeftwin.twin.models import attach_object, empty_model, tank_model, vehicle_model
from reeftwin.twin.twin import Twin


@dataclass(frozen=True)
class Scene:
    tank: Tank | None = None
    """Without one, the water has no bounds."""
    agents: int = 1
    objects: tuple[str, ...] = ()
    """The kind of each object: a key of `models.OBJECT_MODELS`."""
    solid_objects: bool = True
    """If not, they are only seen, and a simulation leaves them out."""
    gripper: bool = False
    """Whether each vehicle has one that works."""
    shoal: Shoal | None = None
    cage: Cage | None = None
    """Given one, the agents are the fish of the `shoal`, and MuJoCo has no part in the scene."""

    def grippers(self, worlds: int) -> Grippers | None:
        return Grippers(self.tank, self.objects, worlds, self.agents) if self.gripper else None

    def mjcf(self, twin: Twin, visual: bool = True) -> Any:
        """The scene as a dm_control `RootElement`."""
        root = tank_model(self.tank) if self.tank else empty_model("open_water")
        # Weight comes from the force model, with the buoyancy that MuJoCo lacks.
        root.option.gravity = (0, 0, 0)
        root.option.timestep = TIME_STEP
        for agent in range(self.agents):
            frame = root.attach(vehicle_model(twin, self.gripper, fingers=visual))
            frame.pos = (0, agent, 1)
            frame.add("freejoint")
        for kind in self.objects if visual or self.solid_objects else ():
            attach_object(root, kind, self.tank).mocap = True
        return root

    def compile(self, twin: Twin, visual: bool = False) -> Any:
        """An `MjModel`. Shapes that are only seen slow each step, so they need `visual`."""
        root = self.mjcf(twin, visual)
        root.compiler.discardvisual = not visual
        root.compiler.fusestatic = not visual
        return mujoco.MjModel.from_xml_string(root.to_xml_string(), root.get_assets())
