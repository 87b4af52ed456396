"""One episode of a policy, between the vehicles' pulses and their disarming."""

from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.pages import save_figure
from reeftwin.core.progress import note
from reeftwin.hil.control import Control
from reeftwin.hil.links.video import VideoLink
from reeftwin.hil.path_error import path_error
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import STOP_AFTER
from reeftwin.hil.safety.stopping import Recalled, Stopped
from reeftwin.hil.tank_plant import FencedPlant, TankPlant
from reeftwin.perception.segmenter import Segmenter
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import roll_out
from reeftwin.policies.paths import Track, paths_figure
from reeftwin.policies.perceiving import perceive_with
from reeftwin.policies.policy import Policy, driver_of
from reeftwin.policies.sight import Sight
from reeftwin.policies.tasks import Task
from reeftwin.twin.autopilot import PERIOD
from reeftwin.twin.plant import Layout


class Mission:
    def __init__(
        self,
        policy: Policy,
        setup: Setup,
        task: Task,
        plant: TankPlant,
        fences: list[Fence],
        sight_of: Callable[[Task], Sight | None],
    ) -> None:
        self._policy, self._setup, self._plant, self._fences = policy, setup, plant, fences
        self._episodes = Episodes(task, FencedPlant(plant, fences), sight_of(task))
        self._layout = Layout(plant.state.pose.copy(), plant.state.objects.copy())
        self._poses: list[Floats] = []
        self._ready: set[Control] = set()
        rehearsed = setup.make_task(1)
        _rehearse(policy, Episodes(rehearsed, plant, sight_of(rehearsed)))

    def fly(self, control: Control) -> str:
        plant, task = self._plant, self._episodes.task

        def hover(seconds: float, opening: bool = False) -> None:
            height = task.start_height + float(task.terrain.around(control.pose))
            control.hover(height, seconds, opening)

        hover(6.0, opening=True)
        self._ready.add(control)
        while plant.task is None:
            if plant.is_led_by(control) and self._ready.issuperset(control.others):
                plant.begin(self._act)
            else:
                hover(PERIOD)
        plant.serve(control)
        if error := plant.task.exception():
            # Whatever stopped the first vehicle has also ended the task.
            kind = Recalled if isinstance(error, Stopped) else Stopped
            raise kind(f"the policy failed: {type(error).__name__}: {error}")
        hover(3.0)
        return "the task was done" if task.finished[0] else "the task's time ran out"

    def results(
        self, out: Path, simulated: bool
    ) -> tuple[dict[str, float] | None, dict[str, float] | None, Path | None]:
        """The metrics, the path error and its plot."""
        if not self._poses:
            return None, None, None
        task, flown = self._episodes.task, np.array(self._poses)
        metrics = {name: float(values[0]) for name, values in self._episodes.metrics().items()}
        # A policy that has hung would hang again in the twin.
        assert self._plant.task
        if self._plant.stalled or not wait([self._plant.task], STOP_AFTER).done:
            return metrics, None, None
        try:
            intended = self._in_twin()
        except Exception as failure:  # It must not hide how the flight ended.
            note(f"No path error: in its twin, the policy failed: {failure}")
            return metrics, None, None
        error, name = path_error(flown, intended.poses), "flown" + " (simulated)" * simulated
        tracks = {name: [Track(flown, task.chart(0))], "in its twin": [intended]}
        try:
            save_figure(paths_figure(task, self._layout, tracks), out / "paths.png", force=True)
        except OSError:  # The disk is full, which the ending says.
            return metrics, error, None
        return metrics, error, out / "paths.png"

    def _act(self) -> None:
        episodes, state = self._episodes, self._plant.state
        self._layout.pose[:], self._layout.objects[:] = state.pose, state.objects
        episodes.reset(np.arange(1), self._layout)
        self._poses.append(state.pose[0].copy())
        outcome, drive = None, driver_of(self._policy)
        while outcome is None or not (outcome.finished[0] or outcome.timed_out[0]):
            outcome = episodes.step(drive(episodes))
            self._poses.append(state.pose[0].copy())

    def _in_twin(self) -> Track:
        policy, setup = self._policy, self._setup
        simulated = Episodes.simulated(setup, policy.twin, 1, np.random.default_rng(0))
        task, fenced = simulated.task, FencedPlant(simulated.plant, self._fences)
        episodes = Episodes(task, fenced, sight_for(policy, setup, None, [], task))
        return roll_out(episodes, self._layout, driver_of(policy)).tracks[0]


def sight_for(
    policy: Policy, setup: Setup, segmenter: Segmenter | None, videos: list[VideoLink], task: Task
) -> Sight | None:
    """An image that is drawn may as well be in clear water."""
    sight = setup.make_sight(task, policy.twin, np.random.default_rng(0), murky=False)
    if sight and segmenter:

        def pictures() -> np.ndarray:
            return np.array([video.picture(segmenter.info.pixels) for video in videos])

        perceive_with(sight, segmenter, pictures if videos else None)
    return sight


def _rehearse(policy: Policy, episodes: Episodes) -> None:
    """Load the task's kernels, and warm the networks, before the vehicle is armed."""
    task, state = episodes.task, episodes.plant.state
    task.reset(np.arange(1), state)
    actions = episodes.in_full(np.nan_to_num(driver_of(policy)(episodes)))
    episodes.helm.setpoints(actions, state)
    task.update(state, actions[..., : task.action_size])
