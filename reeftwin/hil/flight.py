"""`fly`: a saved policy on a vehicle in a tank."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance, check_output
from reeftwin.core.pages import save_figure
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.datasets.run import RUN_FILE
from reeftwin.hil.control import Control, in_background
from reeftwin.hil.links.vehicle import DEFAULT_SYSTEM_ID
from reeftwin.hil.path_error import path_error
from reeftwin.hil.rig import Rig, connect
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import STOP_AFTER, SafetyLimits
from reeftwin.hil.safety.preflight import require_configuration
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.hil.sortie import Confirm, Ending, ask_in_terminal, sortie
from reeftwin.hil.tank_plant import FencedPlant, TankPlant
from reeftwin.policies import Policy, load_policy
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import driver_of, roll_out
from reeftwin.policies.paths import paths_figure
from reeftwin.policies.sight import Sight
from reeftwin.policies.tasks import Task, task_named
from reeftwin.policies.threads import one_torch_thread
from reeftwin.twin.plant import Layout
from reeftwin.twin.sensors import NO_NOISE


@dataclass(frozen=True)
class Flight:
    """`metrics` is None if it was stopped before the policy began. So are `path_error` and `plot`,
    and also if the policy stalls or fails, since it then has no path in its twin.
    """

    folder: Path
    ending: Ending
    simulated: bool
    metrics: dict[str, float] | None
    path_error: dict[str, float] | None
    plot: Path | None
    delays: Floats = field(repr=False)
    """From each pose's arrival to the sticks' departure, in seconds."""

    def summary(self) -> dict[str, Any]:
        delay = 1000 * float(np.percentile(self.delays, 99)) if len(self.delays) else None
        return {
            "ended": self.ending.reason,
            "completed": self.ending.planned,
            "simulated": self.simulated,
            "metrics": self.metrics,
            "path_error": self.path_error,
            "loop_delay_p99_ms": delay,
            "run": str(self.folder),
            "plot": self.plot and str(self.plot),
        }


def fly(
    policy: Policy | PathLike,
    vehicle: str,
    mocap: str,
    tank: Tank | PathLike,
    out: PathLike,
    *,
    configuration: str | None = None,
    mix_configurations: bool = False,
    system_id: int = DEFAULT_SYSTEM_ID,
    limits: SafetyLimits | None = None,
    confirm: Confirm | None = ask_in_terminal,
    force: bool = False,
) -> Flight:
    """Fly `policy` on the vehicle at the MAVLink address `vehicle`, tracked by QTM at `mocap`.

    `tank` names or places the task's objects. The flight is saved as the run `out`. The vehicle is
    armed once `confirm` has agreed; `confirm=None` doesn't ask.
    """
    check_output(out, force, RUN_FILE)
    policy, described, limits = load_policy(policy), load_tank(tank), limits or SafetyLimits()
    if (agents := policy.info.setup.settings["agents"]) > 1:
        raise ReeftwinError(f"this policy is for a team of {agents}, and `fly` takes one vehicle")
    if not mix_configurations:
        require_configuration(policy.twin, configuration)
    with blaming("the tank" if tank is described else tank):
        setup = _setup_in(policy.info.setup, described)
        task = setup.make_task(1)
    fence = Fence(described, policy.twin, limits)

    with one_torch_thread(), connect(vehicle, mocap, described.vehicle_body, system_id) as rig:
        locate = _object_locator(rig, described, task.scene.objects)
        control = Control(rig, policy.twin, described, limits, task.settings.limits)
        plant = TankPlant(control, locate)
        episodes = Episodes(task, FencedPlant(plant, fence), _sight(policy, setup, task))
        layout = Layout(plant.state.pose.copy(), plant.state.objects.copy())
        _rehearse(policy, setup, plant)
        poses: list[Floats] = []
        acting: Future[None] = Future()

        def act() -> None:
            layout.pose[:], layout.objects[:] = plant.state.pose, plant.state.objects
            episodes.reset(np.arange(1), layout)
            poses.append(plant.state.pose[0].copy())
            outcome, drive = None, driver_of(policy)
            while outcome is None or not (outcome.finished[0] or outcome.timed_out[0]):
                outcome = episodes.step(drive(episodes))
                poses.append(plant.state.pose[0].copy())

        def run_policy() -> str:
            nonlocal acting
            control.hover(task.start_height, seconds=6.0)
            plant.begin()
            acting = in_background(act)
            plant.serve(acting)
            if error := acting.exception():
                raise Stopped(f"the policy failed: {type(error).__name__}: {error}")
            control.hover(task.start_height, seconds=3.0)
            return "the task was done" if task.finished[0] else "the task's time ran out"

        def start_run() -> None:
            inputs = {f"twin {policy.twin.name}": policy.twin.digest, "policy": policy.digest}
            rig.start_run(
                out, force, Provenance(command="fly", inputs=inputs), described, configuration
            )

        ending = sortie(control, confirm, start_run, run_policy)

    metrics = intended = error = plot = None
    if poses:
        metrics = {name: float(values[0]) for name, values in episodes.metrics().items()}
        # A policy that has hung would hang again in the twin.
        if not plant.stalled and wait([acting], STOP_AFTER).done:
            try:
                intended = _path_in_twin(policy, setup, fence, layout)
            except Exception as failure:  # It must not hide how the flight ended.
                note(f"No path error: in its twin, the policy failed: {failure}")
    if intended is not None:
        flown = np.array(poses)
        error, plot = path_error(flown[:, 0], intended[:, 0]), Path(out) / "paths.png"
        paths = {"flown" + " (simulated)" * rig.simulated: [flown], "in its twin": [intended]}
        try:
            save_figure(paths_figure(task.scene, layout, paths), plot, force=True)
        except OSError:  # The disk is full, which `ending` says.
            plot = None
    return Flight(Path(out), ending, rig.simulated, metrics, error, plot, np.array(control.delays))


def _setup_in(trained: Setup, tank: Tank) -> Setup:
    """The policy's task, with this tank's walls and as many objects as it holds."""
    kinds = (tank.bodies.keys() | tank.objects.keys()) - {"vehicle"}
    counts = {kind: len(tank.names_of(kind)) + len(tank.objects.get(kind, ())) for kind in kinds}
    settings = trained.settings | task_named(trained.task).settings_for(counts)
    return trained.model_copy(update={"tank": tank, "settings": settings, "noise": NO_NOISE})


def _object_locator(rig: Rig, tank: Tank, kinds: tuple[str, ...]) -> Callable[[], Floats]:
    """A function for where the objects are now, in the scene's order, with NaN for any unseen."""
    places = np.full((len(kinds), 3), tank.floor, dtype=float)
    rows, bodies = [], []
    for kind in dict.fromkeys(kinds):
        slots = iter(index for index, each in enumerate(kinds) if each == kind)
        for name in tank.names_of(kind):
            rows.append(next(slots))
            bodies.append(rig.body_index(name))
        for place in tank.objects.get(kind, ()):
            places[next(slots), :2] = place
    places[rows, :2] = np.nan

    def locate() -> Floats:
        seen = rig.positions.newest.poses[bodies, :2]
        places[rows, :2] = np.where(np.isnan(seen), places[rows, :2], seen)
        return places.copy()

    if not rig.wait(2.0, lambda: not np.isnan(locate()).any()):
        lost = [
            rig.positions.bodies[b]
            for r, b in zip(rows, bodies, strict=True)
            if np.isnan(places[r, 0])
        ]
        raise ReeftwinError(
            f"not arming: {', '.join(lost)} isn't being tracked; give its place under [objects] in "
            "the tank's file instead"
        )
    return locate


def _path_in_twin(policy: Policy, setup: Setup, fence: Fence, layout: Layout) -> Floats:
    simulated = Episodes.simulated(setup, policy.twin, 1, np.random.default_rng(0))
    task = simulated.task
    fenced = Episodes(task, FencedPlant(simulated.plant, fence), _sight(policy, setup, task))
    return roll_out(fenced, layout, driver_of(policy)).paths[0]


def _sight(policy: Policy, setup: Setup, task: Task) -> Sight | None:
    """The image is drawn, so it may as well be in clear water."""
    if setup.camera is None:
        return None
    rng = np.random.default_rng(0)
    return Sight(task, policy.twin, setup.camera, setup.noise, rng, murky=False)


def _rehearse(policy: Policy, setup: Setup, plant: TankPlant) -> None:
    """Load the task's kernels, and warm the network, before the vehicle is armed."""
    task = setup.make_task(1)
    task.reset(np.arange(1), plant.state)
    actions = driver_of(policy)(Episodes(task, plant, _sight(policy, setup, task)))
    task.update(plant.state, np.nan_to_num(actions))
