"""`view`: episodes in real time, in MuJoCo's own viewer."""

import itertools
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.core.tensors import one_torch_thread
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.policy import Policy, driver_of, load_policy
from reeftwin.policies.tank_choice import setup_for, tank_going_on
from reeftwin.policies.tasks import TASKS, require_vehicles
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.gripper import GRASP_REACH

_SPACE, _ENTER = 32, 257
_FRAMES_A_STEP = 4


def view(
    source: Policy | PathLike = "coral",
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    episodes: int | None = None,
    seed: int = 0,
) -> None:
    """Show a policy, or a task's expert, on new layouts until the window is closed."""
    if isinstance(source, Policy) or Path(source).is_dir():
        policy = load_policy(source)
        known, setup = policy.twin, policy.info.setup
        vehicle = known if twin is None else load_twin(twin, known.frame)
        setup = setup.model_copy(update={"tank": tank_going_on(tank, vehicle, known, setup).tank})
    elif str(source) in TASKS:
        policy, known = None, load_twin(twin)
        vehicle, setup = known, setup_for(str(source), known, tank)
    else:
        raise ReeftwinError(f"{source}: neither a policy's folder nor a task: {', '.join(TASKS)}")
    require_vehicles(setup.task, "`view`, unlike `evaluate --video`,")
    rng = np.random.default_rng(seed)
    world = Episodes.simulated(setup, known, 1, rng, true_twin=vehicle)

    with one_torch_thread(), _Window.opened(world, vehicle) as window:
        for _ in range(episodes) if episodes else itertools.count():
            world.reset(np.arange(1), world.task.new_layouts(rng, 1, training=False))
            drive, window.skipped = driver_of(policy) if policy else Episodes.expert, False
            while not window.skipped:
                before = world.plant.state.pose.copy()
                outcome = world.step(drive(world))
                if not window.show(before):
                    return
                if outcome.finished[0] or outcome.timed_out[0]:
                    break
            note(", ".join(f"{name} {each[0]:.3g}" for name, each in world.metrics().items()))


class _Window:
    def __init__(self, world: Episodes, vehicle: Twin) -> None:
        self._world, self.paused, self.skipped = world, False, False
        self.model = world.task.scene.compile(vehicle, visual=True)
        self.data = mujoco.MjData(self.model)
        self.viewer: Any = None
        self._due = 0.0

    @classmethod
    @contextmanager
    def opened(cls, world: Episodes, vehicle: Twin) -> Iterator[_Window]:
        _require_display()
        import mujoco.viewer  # Nothing else needs OpenGL.

        window, tank = cls(world, vehicle), load_tank(world.task.scene.tank)
        walls = (window.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).nonzero()[0][1:]
        window.model.geom_rgba[walls, 3] = 0.25
        others = set(threading.enumerate())
        panels = {"show_left_ui": False, "show_right_ui": False}
        with mujoco.viewer.launch_passive(
            window.model, window.data, key_callback=window.press, **panels
        ) as window.viewer:
            camera = window.viewer.cam
            camera.lookat[:] = np.mean(tank.x), np.mean(tank.y), tank.floor
            camera.distance, camera.azimuth, camera.elevation = 1.1 * np.ptp(tank.x), 90, -50
            yield window
        # Python would otherwise close OpenGL under the viewer's thread as it exits.
        for thread in set(threading.enumerate()) - others:
            thread.join(timeout=5.0)

    def press(self, key: int) -> None:
        self.paused ^= key == _SPACE
        self.skipped |= key == _ENTER

    def show(self, before: np.ndarray) -> bool:
        """Play the latest step, from the poses `before` it. False once the window is closed."""
        task, state = self._world.task, self._world.plant.state
        objects = np.nan_to_num(task.standing_objects(state)[0], nan=-1000.0)
        frame = 0
        while frame < _FRAMES_A_STEP and self.viewer.is_running():
            frame += not self.paused
            poses = before + (state.pose - before) * frame / _FRAMES_A_STEP
            if state.grasp:
                poses = np.dstack([poses, *[state.grasp.opening * GRASP_REACH[1]] * 2])
            with self.viewer.lock():
                self.data.qpos[:] = poses.ravel()
                self.data.mocap_pos[:] = objects
                mujoco.mj_forward(self.model, self.data)
            self.viewer.sync()
            self._due = max(self._due + task.STEP_SECONDS / _FRAMES_A_STEP, time.monotonic())
            time.sleep(max(self._due - time.monotonic(), 0.0))
        return bool(self.viewer.is_running())


def _require_display() -> None:
    """The viewer's thread would end the process without a word, or leave it waiting."""
    if sys.platform == "darwin":
        if "MJPYTHON_BIN" not in os.environ:  # Which mjpython sets.
            raise ReeftwinError("on macOS, MuJoCo's viewer needs `mjpython -m reeftwin view`")
        return
    import glfw

    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            raise ReeftwinError("the viewer needs a display; `evaluate --video` films without one")
