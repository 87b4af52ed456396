"""`fly`: a saved policy on a vehicle, or on a team of them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import Document, PathLike, Provenance, check_output, writing
from reeftwin.core.tank import Tank, load_tank
from reeftwin.core.tensors import one_torch_thread
from reeftwin.datasets.run import RUN_FILE
from reeftwin.hil.control import Control
from reeftwin.hil.links.vehicle import DEFAULT_SYSTEM_ID
from reeftwin.hil.members import members_of
from reeftwin.hil.mission import Mission, sight_for
from reeftwin.hil.objects import object_locator
from reeftwin.hil.rig import Rig, connect
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.safety.preflight import require_configuration
from reeftwin.hil.servo import Servo
from reeftwin.hil.sortie import Confirm, Ending, ask_in_terminal, sortie
from reeftwin.hil.tank_plant import TankPlant
from reeftwin.perception.segmenter import Segmenter
from reeftwin.policies.episodes import Setup
from reeftwin.policies.perceiving import segmenter_for
from reeftwin.policies.policy import Policy, load_policy
from reeftwin.policies.tank_choice import setup_in
from reeftwin.policies.tasks import require_vehicles

TEAM_FILE = "team.json"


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


class TeamInfo(Document):
    """The contents of `team.json`, beside a run for each vehicle."""

    KIND = "team"

    made_by: Provenance
    runs: dict[str, str]
    """Each vehicle's folder, by its name."""


def fly(
    policy: Policy | PathLike,
    vehicle: str | Sequence[str],
    mocap: str | Sequence[str],
    tank: Tank | PathLike,
    out: PathLike,
    *,
    perception: Segmenter | PathLike | None = None,
    camera: str | Sequence[str] = (),
    configuration: str | None = None,
    mix_configurations: bool = False,
    system_id: int = DEFAULT_SYSTEM_ID,
    limits: SafetyLimits | None = None,
    confirm: Confirm | None = ask_in_terminal,
    force: bool = False,
) -> Flight:
    """Fly `policy` on the vehicle at the MAVLink address `vehicle`, tracked from `mocap`.

    `mocap` is the address of QTM, or of an underwater GPS. For a team, `vehicle` has an address for
    each, in the order of the tank's `[bodies]`, and so has `mocap` unless it is QTM's. `tank` names
    or places the task's objects. The flight is saved as the run `out`, or for a team as a run for
    each in that folder. Nothing is armed until `confirm` has agreed; `confirm=None` doesn't ask.

    A policy on classes gets those of a `perception` model, if one is given. That sees the video at
    the address `camera`, of which a team has one for each, or else an image that is drawn.
    """
    policy, described, limits = load_policy(policy), load_tank(tank), limits or SafetyLimits()
    require_vehicles(policy.info.setup.task, "`fly`")
    members = members_of(policy.info.setup.options.agents, vehicle, mocap, described)
    check_output(out, force, TEAM_FILE if members[1:] else RUN_FILE)
    if not mix_configurations:
        require_configuration(policy.twin, configuration)
    with blaming("the tank" if tank is described else tank):
        setup = flyable_in(policy.info.setup, described)
        task = setup.make_task(1)
    segmenter = None if perception is None else segmenter_for(policy, perception)
    cameras = _cameras_for(policy, segmenter, camera, len(members))

    with one_torch_thread(), ExitStack() as stack:
        rigs = [
            stack.enter_context(connect(url, positions, described, body, system_id, video))
            for (url, positions, body), video in zip(members, cameras, strict=True)
        ]
        locate = object_locator(rigs[0], described, task)
        controls = [
            Control(rig, policy.twin, described, limits, task.settings.limits) for rig in rigs
        ]
        fences = [control.fence for control in controls]
        for control in controls if task.scene.gripper else ():
            assert described.gripper
            control.gripper = Servo(control.rig, described.gripper)
        plant = TankPlant(controls, locate, task.scene.grippers(1))
        sight_of = partial(
            sight_for, policy, setup, segmenter, [rig.video for rig in rigs if rig.video]
        )
        mission = Mission(policy, setup, task, plant, fences, sight_of)
        inputs = {f"twin {policy.twin.name}": policy.twin.digest, "policy": policy.digest}
        inputs |= {"segmenter": segmenter.digest} if segmenter else {}
        made_by = Provenance(command="fly", inputs=inputs)
        start = partial(_start_runs, rigs, Path(out), force, made_by, described, configuration)
        ending = sortie(controls, confirm, start, mission.fly)

    simulated = all(rig.simulated for rig in rigs)
    delays = np.concatenate([control.delays for control in controls])
    return Flight(Path(out), ending, simulated, *mission.results(Path(out), simulated), delays)


def flyable_in(trained: Setup, tank: Tank) -> Setup:
    """`setup_in`, if the tank has all that the task needs."""
    setup = setup_in(trained, tank)
    if setup.make_task(1).scene.gripper and tank.gripper is None:
        raise ReeftwinError("this policy works a gripper; give its output under [gripper]")
    return setup


def _cameras_for(
    policy: Policy, segmenter: Segmenter | None, camera: str | Sequence[str], vehicles: int
) -> Sequence[str | None]:
    """A policy on the state takes no notice of the video, which is only kept."""
    cameras, obs = [camera] if isinstance(camera, str) else list(camera), policy.info.obs
    if cameras and not len(cameras) == len(set(cameras)) == vehicles:
        raise ReeftwinError("give --camera once for each vehicle")
    if cameras and obs in ("camera", "segmentation"):
        lack = "a real one has no depth" if obs == "segmentation" else "it knows only drawn colours"
        raise ReeftwinError(
            f"this policy can't fly by a real camera, as {lack}; train one with --obs classes"
        )
    if cameras and obs == "classes" and segmenter is None:
        raise ReeftwinError("give --perception too, to turn the camera's pictures into classes")
    return cameras or [None] * vehicles


def _start_runs(
    rigs: list[Rig],
    out: Path,
    force: bool,
    made_by: Provenance,
    tank: Tank,
    configuration: str | None,
) -> None:
    folders = [out]
    if rigs[1:]:
        runs = {rig.positions.bodies[rig.body]: f"vehicle-{n}" for n, rig in enumerate(rigs, 1)}
        with writing(out, force, TEAM_FILE) as draft:
            TeamInfo(made_by=made_by, runs=runs).write(draft / TEAM_FILE)
        folders = [out / name for name in runs.values()]
    for rig, folder in zip(rigs, folders, strict=True):
        rig.start_run(folder, force, made_by, tank, configuration)
