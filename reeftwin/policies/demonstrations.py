"""Recorded runs as demonstrations: what a policy would have observed, and what the pilot did."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike
from reeftwin.core.frames import heading_of
from reeftwin.core.tank import Tank
from reeftwin.datasets.run import RUN_FILE, Run, load_runs
from reeftwin.policies.episodes import Episodes, Setup, each_array
from reeftwin.policies.recipe import EXPERT
from reeftwin.policies.tank_choice import setup_in
from reeftwin.policies.tasks import Task
from reeftwin.policies.tasks.steering import FORESIGHT
from reeftwin.twin import Twin
from reeftwin.twin.autopilot import PERIOD, SETPOINT
from reeftwin.twin.plant import Layout, WorldState

_SMOOTHING = 0.1  # Seconds each way, over which a velocity is taken.
_LONGEST_GAP = 1.0


class Demonstration(NamedTuple):
    """Shaped (step, ...)."""

    observations: Any
    actions: np.ndarray


def open_demonstrations(
    sources: Iterable[Run | PathLike], setup: Setup
) -> tuple[tuple[str, ...], tuple[Run, ...]]:
    """The name of each, and those that are runs, once it is clear that they suit `setup`."""
    sources = [sources] if isinstance(sources, Run | str | os.PathLike) else list(sources)
    found: list[Run | PathLike] = []
    for source in sources:
        if isinstance(source, Run):
            found.append(source)
        elif str(source) != EXPERT:
            found += sorted(each.parent for each in Path(source).glob(f"*/{RUN_FILE}")) or [source]
    runs = tuple(load_runs(found))
    for run in runs:
        with blaming(run.name):
            _Recorded(run, _setup_of(run, setup).make_task(1))
    expert = [EXPERT] * any(not isinstance(each, Run) and str(each) == EXPERT for each in sources)
    return (*expert, *(f"run {run.name}" for run in runs)), runs


def replay(run: Run, setup: Setup, twin: Twin) -> Demonstration:
    """From the run's start until it ends or the task is done, with images drawn at its poses."""
    setup = _setup_of(run, setup)
    task = setup.make_task(1)
    plant = _Recorded(run, task, twin.record["marker_offset"])
    episodes = Episodes(task, plant, setup.make_sight(task, twin, np.random.default_rng(0)))
    episodes.reset(np.arange(1), Layout(plant.state.pose, plant.state.objects))
    observations, actions = [], []
    while plant.time + task.STEP_SECONDS <= plant.end and not task.finished[0]:
        action = episodes.helm.completed(plant.action(), plant.state)
        observed = episodes.observe()
        if plant.is_flown:
            observations.append(each_array(lambda each: each[0, 0], observed))
            actions.append(action[0, 0])
        episodes.step(action)
    if not actions:
        raise ReeftwinError(f"{run.name}: the vehicle was never both armed and tracked")
    shown: np.ndarray = np.array(actions, dtype=np.float32)
    shown = episodes.helm.nearest_moves(shown) if task.settings.discrete else shown
    return Demonstration(each_array(lambda *steps: np.stack(steps), *observations), shown)


def actions_for(task: Task, setpoints: Records, pose: Floats) -> Floats:
    """The task's actions that come nearest to a pilot's `setpoints`."""
    wanted = {axis: setpoints[axis] for axis in task.action_limits}
    if task.WORLD_AXES:
        velocity = (setpoints["surge"] + 1j * setpoints["sway"]) * np.exp(1j * heading_of(pose))
        wanted |= {"surge": velocity.real, "sway": velocity.imag}
    shares = [wanted[axis] / limit for axis, limit in task.action_limits.items()]
    return np.stack(shares, axis=-1).clip(-1.0, 1.0)


def _setup_of(run: Run, setup: Setup) -> Setup:
    if setup.options.agents > 1:
        raise ReeftwinError("a run shows one vehicle: give --agents 1, or clone only the expert")
    if run.info.tank is None or "pose" not in run.streams:
        raise ReeftwinError(
            "a demonstration needs poses and the task's objects: record with --tank"
        )
    if run.info.markers_unknown:
        raise ReeftwinError("its markers' rotation is unknown: record with --marker-rotation")
    tank = run.info.tank
    # Pillars are an object to the simulation, and an obstacle to a real tank.
    placed = {kind: places for kind, places in tank.objects.items() if kind != "obstacle"}
    seen = setup_in(setup, tank.model_copy(update={"objects": placed}), quietly=True)
    if pillars := len(tank.objects.get("obstacle", ())):
        seen = seen.model_copy(update={"settings": seen.settings | {"obstacles": pillars}})
    return seen.model_copy(update={"tank": tank, "noise": setup.noise})


class _Recorded:
    """A plant that moves as the run did, whatever it is told."""

    def __init__(self, run: Run, task: Task, marker_offset: Floats | tuple = (0, 0, 0)) -> None:
        self._task, (times, poses) = task, run.samples("pose")
        self._times, first = np.unique(times, return_index=True)
        if len(first) < 2 or np.ptp(self._times) < 2 * task.STEP_SECONDS:
            raise ReeftwinError("it is too short to learn from")
        if task.scene.gripper and "gripper" not in run.streams:
            raise ReeftwinError("it doesn't show the gripper: give [gripper] in the tank's file")
        self.time, self.end = self._times[[0, -1]]
        turns = Rotation.from_quat(poses[first, 3:], scalar_first=True)
        by_markers = run.info.body is not None and "fixes" not in run.streams
        self._places = poses[first, :3] - by_markers * turns.apply(np.array(marker_offset))
        self._turns, self._status = Slerp(self._times, turns), run.samples("status")
        self._grips, self._setpoints = run.samples("gripper"), run.samples("setpoints")
        self._grippers = task.scene.grippers(1)
        pose, objects = np.empty((1, 1, 7)), _objects_in(run, task)[None]
        grasp = self._grippers.grasp if self._grippers else None
        collisions = np.zeros((1, 1), dtype=np.int64)
        self.state = WorldState(pose, pose, np.empty((1, 1, 6)), objects, collisions, grasp)
        self._move()

    @property
    def is_flown(self) -> bool:
        """Whether the vehicle is armed and tracked."""
        if len(self._status[0]) and not _latest(*self._status, self.time)[0]:
            return False
        after = np.searchsorted(self._times, self.time).clip(1, len(self._times) - 1)
        return bool(self._times[after] - self._times[after - 1] < _LONGEST_GAP)

    def action(self) -> Floats:
        """A real pilot's is read from the motion that followed it."""
        setpoints, middle = np.zeros((1, 1), SETPOINT), self.time + self._task.STEP_SECONDS / 2
        if len(self._setpoints[0]):
            surge, sway, yaw_rate = _latest(*self._setpoints, middle)
        else:
            pose, motion = self._at(middle + FORESIGHT)
            own = complex(*motion[:2]) * np.exp(-1j * heading_of(pose))
            surge, sway, yaw_rate = own.real, own.imag, motion[5]
        setpoints["surge"], setpoints["sway"], setpoints["yaw_rate"] = surge, sway, yaw_rate
        setpoints["grip"] = _latest(*self._grips, middle)[0] if self._grippers else 0.0
        return actions_for(self._task, setpoints, self.state.pose)

    def reset(self, worlds: Ints, layout: Layout) -> None:
        """It begins where the run does."""

    def drive(self, setpoints: Records, seconds: float) -> None:
        state, end = self.state, self.time + seconds
        for time in (
            np.arange(self.time + PERIOD, end + PERIOD / 2, PERIOD) if self._grippers else ()
        ):
            assert self._grippers
            self.time, grip = time, _latest(*self._grips, time - 1.5 * PERIOD)[None]
            self._move()
            self._grippers.advance(grip, state.pose, state.estimated_motion, state.objects, PERIOD)
        self.time = end
        self._move()

    def remove_objects(self, removed: Flags) -> None:
        self.state.objects[removed] = np.nan
        if self._grippers:
            self._grippers.remove(removed)

    def _move(self) -> None:
        self.state.pose[0, 0], self.state.estimated_motion[0, 0] = self._at(self.time)

    def _at(self, time: float) -> tuple[Floats, Floats]:
        times = (time + np.array([-_SMOOTHING, 0.0, _SMOOTHING])).clip(self._times[0], self.end)
        places = np.column_stack([np.interp(times, self._times, axis) for axis in self._places.T])
        turns = self._turns(times)
        change = np.append(places[2] - places[0], (turns[0].inv() * turns[2]).as_rotvec())
        pose = np.append(places[1], turns[1].as_quat(scalar_first=True))
        return pose, change / max(times[2] - times[0], 1e-9)


def _latest(times: Floats, values: Floats, time: float) -> Floats:
    return values[max(int(np.searchsorted(times, time, side="right")) - 1, 0)]


def _objects_in(run: Run, task: Task) -> Floats:
    """Where each stood at first, in the scene's order."""
    tank: Tank | None = run.info.tank
    assert tank
    places, tracked = np.full((len(task.scene.objects), 2), np.nan), run.streams.get("objects")
    for kind in dict.fromkeys(task.scene.objects):
        found = list(tank.objects.get(kind, ()))
        for name in tank.names_of(kind):
            if tracked is None or not len(rows := tracked[tracked["name"] == name].dropna()):
                raise ReeftwinError(f"{name} was never tracked")
            found.append((rows["x"].iloc[0], rows["y"].iloc[0]))
        slots = [index for index, each in enumerate(task.scene.objects) if each == kind]
        places[slots[: len(found)]] = np.reshape(found, (-1, 2))
    return np.column_stack([places, tank.floor + task.terrain.under(places)])
