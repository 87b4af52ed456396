"""The tank as a task's plant: motion capture fills the world state, and the autopilot flies."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.hil.control import CENTRED, Control
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import STOP_AFTER
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.twin.plant import Layout, Plant, WorldState

_LATE = 0.12  # An action this overdue no longer drives the thrusters.


class TankPlant:
    """The task calls `drive` from its own thread, while `serve` keeps the control loop going.

    So however long a policy takes, the watch is kept and the thrust is cut.
    """

    def __init__(self, control: Control, locate_objects: Callable[[], Floats]) -> None:
        self._control = control
        self._locate_objects = locate_objects
        objects = locate_objects()[None]
        pose, motion = control.pose.copy()[None, None], np.zeros((1, 1, 6))
        self.state = WorldState(pose, pose, motion, objects, np.zeros((1, 1), dtype=np.int64))
        self._setpoints: Records | None = None
        self._due = control.now
        self._answered = True
        self._measured = threading.Event()
        self._over = False
        self.stalled = False

    def begin(self) -> None:
        """Take the state from which the task starts."""
        self._due = self._control.now
        self._measure()

    def reset(self, worlds: Ints, layout: Layout) -> None:
        """The vehicle and the objects are where they are."""

    def remove_objects(self, removed: Flags) -> None:
        """The gripper is only notional, so real objects stay. The task knows what it has taken."""

    def drive(self, setpoints: Records, seconds: float) -> None:
        self._measured.clear()
        self._due = max(self._due + seconds, self._control.now + seconds / 2)
        self._setpoints, self._answered = setpoints, False
        if not self._over:
            self._measured.wait()
        if self._over:
            raise Stopped("the flight is over")

    def serve(self, task: Future[None]) -> None:
        """Fly until the `task` is done."""
        control = self._control
        try:
            while not task.done():
                control.tick()
                overdue = control.now - self._due if self._answered else 0.0
                if overdue > STOP_AFTER:
                    self.stalled = True
                    raise Stopped(f"the policy stalled for {STOP_AFTER:g} s")
                if self._setpoints is None or overdue > _LATE:
                    control.send(CENTRED)
                else:
                    control.follow(self._setpoints)
                if not self._answered and control.now >= self._due - control.seconds / 2:
                    self._measure()
        finally:
            self._over = True
            self._measured.set()

    def _measure(self) -> None:
        control = self._control
        self.state.pose[0, 0], self.state.estimated_motion[0, 0] = control.pose, control.motion
        self.state.objects[0] = self._locate_objects()
        self._answered = True
        self._measured.set()


class FencedPlant:
    """Any plant of one vehicle, with the fence's governor on its setpoints."""

    def __init__(self, plant: Plant, fence: Fence) -> None:
        self.state = plant.state
        self._plant = plant
        self._fence = fence
        self._turns = 0.0

    def reset(self, worlds: Ints, layout: Layout) -> None:
        self._plant.reset(worlds, layout)

    def remove_objects(self, removed: Flags) -> None:
        self._plant.remove_objects(removed)

    def drive(self, setpoints: Records, seconds: float) -> None:
        pose, motion = self.state.estimated_pose[0, 0], self.state.estimated_motion[0, 0]
        self._fence.govern(setpoints[0, 0], pose, motion, self._turns)
        self._plant.drive(setpoints, seconds)
        self._turns += motion[5] * seconds / math.tau
