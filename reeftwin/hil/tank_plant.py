"""The tank as a task's plant: the estimates fill the world state, and the autopilots fly."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.hil.control import CENTRED, Control
from reeftwin.hil.safety.fence import GOVERNOR_PERIOD, Fence
from reeftwin.hil.safety.limits import STOP_AFTER
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.hil.threads import in_background
from reeftwin.twin.gripper import Grippers
from reeftwin.twin.plant import Layout, Plant, WorldState

_LATE = 0.12  # An action this overdue no longer drives the thrusters.


class TankPlant:
    """The task calls `drive` from its own thread, while `serve` keeps each control loop going.

    So however long a policy takes, the watch is kept and the thrust is cut. The first vehicle's
    loop keeps the time for all.
    """

    def __init__(
        self,
        controls: Sequence[Control],
        locate_objects: Callable[[], Floats],
        grippers: Grippers | None = None,
    ) -> None:
        self._controls, self._first = controls, controls[0]
        self._locate_objects = locate_objects
        pose, shape = np.array([[each.pose for each in controls]]), (1, len(controls))
        objects, collisions = locate_objects()[None], np.zeros(shape, dtype=np.int64)
        self._grippers, grasp = grippers, grippers.grasp if grippers else None
        self.state = WorldState(pose, pose, np.zeros((*shape, 6)), objects, collisions, grasp)
        self._measured_at = self._first.now
        if grippers:  # Its kernel loads now, and not in flight.
            grippers.advance(np.zeros(shape), pose, self.state.estimated_motion, objects, 0.0)
        self.task: Future[None] | None = None
        self.stalled = False
        self._setpoints: Records | None = None
        self._due, self._overdue = self._first.now, 0.0
        self._answered = True
        self._measured = threading.Event()
        self._over = False

    def is_led_by(self, control: Control) -> bool:
        return control is self._first

    def begin(self, task: Callable[[], None]) -> None:
        """Start it from the present state."""
        self._due = self._measured_at = self._first.now
        self._measure()
        self.task = in_background(task)

    def reset(self, worlds: Ints, layout: Layout) -> None:
        """The vehicles and the objects are where they are."""

    def remove_objects(self, removed: Flags) -> None:
        """Without a gripper, real objects stay, and the task knows what it has taken."""
        if self._grippers:
            self.state.objects[removed] = np.nan
            self._grippers.remove(removed)

    def drive(self, setpoints: Records, seconds: float) -> None:
        self._measured.clear()
        self._due = max(self._due + seconds, self._first.now + seconds / 2)
        self._setpoints, self._answered = setpoints, False
        if not self._over:
            self._measured.wait()
        if self._over:
            raise Stopped("the flight is over")

    def serve(self, control: Control) -> None:
        """Fly one vehicle until the task is done."""
        assert self.task
        index = self._controls.index(control)
        try:
            while not self.task.done():
                control.tick()
                if index == 0:
                    self._overdue = control.now - self._due if self._answered else 0.0
                    if self._overdue > STOP_AFTER:
                        self.stalled = True
                        raise Stopped(f"the policy stalled for {STOP_AFTER:g} s")
                if self._setpoints is None or self._overdue > _LATE:
                    control.send(CENTRED)
                else:
                    control.follow(self._setpoints[:, index : index + 1])
                due = control.now >= self._due - control.seconds / 2
                if index == 0 and not self._answered and due:
                    self._measure()
        finally:
            if index == 0:
                self._over = True
                self._measured.set()

    def _measure(self) -> None:
        for index, control in enumerate(self._controls):
            self.state.pose[0, index] = control.pose
            self.state.estimated_motion[0, index] = control.motion
        state, located = self.state, self._locate_objects()[None]
        if self._grippers is None:
            state.objects[:] = located
        else:  # A real gripper reports nothing, so the twin's says what it holds.
            self._grippers.overlay(located, state.objects)
            grip = (
                np.zeros(state.collisions.shape)
                if self._setpoints is None
                else self._setpoints["grip"].copy()
            )
            seconds, self._measured_at = self._first.now - self._measured_at, self._first.now
            self._grippers.advance(grip, state.pose, state.estimated_motion, state.objects, seconds)
        self._answered = True
        self._measured.set()


class FencedPlant:
    """Any plant of one world, with each vehicle's fence governing its setpoints."""

    def __init__(self, plant: Plant, fences: Sequence[Fence]) -> None:
        self.state = plant.state
        self._plant = plant
        self._fences = [
            fence.among(partial(np.delete, plant.state.estimated_pose[0], agent, axis=0))
            for agent, fence in enumerate(fences)
        ]
        self._turns = np.zeros(len(fences))

    def reset(self, worlds: Ints, layout: Layout) -> None:
        self._plant.reset(worlds, layout)

    def remove_objects(self, removed: Flags) -> None:
        self._plant.remove_objects(removed)

    def drive(self, setpoints: Records, seconds: float) -> None:
        state, parts = self.state, max(round(seconds / GOVERNOR_PERIOD), 1)
        pose, motion = state.estimated_pose[0], state.estimated_motion[0]
        collisions = np.zeros_like(state.collisions)
        for _ in range(parts):
            governed = setpoints.copy()
            for agent, fence in enumerate(self._fences):
                fence.govern(governed[0, agent], pose[agent], motion[agent], self._turns[agent])
            self._plant.drive(governed, seconds / parts)
            self._turns += motion[:, 5] * seconds / parts / math.tau
            collisions += state.collisions
        state.collisions[:] = collisions
