"""`record`: a run from the tank, flown by a pilot or by the identification manoeuvre."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output
from reeftwin.core.progress import live_line, note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.datasets.run import RUN_FILE, Run, load_run
from reeftwin.hil import excitation
from reeftwin.hil.control import Control
from reeftwin.hil.links.gps import SCHEMES
from reeftwin.hil.links.vehicle import DEFAULT_SYSTEM_ID
from reeftwin.hil.rig import Rig, connect
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.safety.preflight import require_configuration
from reeftwin.hil.safety.stopping import interruptions
from reeftwin.hil.sortie import Confirm, Ending, ask_in_terminal, sortie
from reeftwin.twin import load_twin
from reeftwin.twin.autopilot import Limits
from reeftwin.twin.coasting import cautious
from reeftwin.twin.plan import Plan, load_plan


@dataclass(frozen=True)
class Recorded:
    folder: Path
    ending: Ending
    simulated: bool

    @cached_property
    def run(self) -> Run:
        return load_run(self.folder)


def record(
    vehicle: str,
    mocap: str,
    out: PathLike,
    *,
    seconds: float | None = None,
    excite: bool = False,
    plan: Plan | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    camera: str | None = None,
    body: str | None = None,
    marker_rotation: tuple[float, float, float] | None = None,
    configuration: str | None = None,
    mix_configurations: bool = False,
    seed: int = 0,
    system_id: int = DEFAULT_SYSTEM_ID,
    limits: SafetyLimits | None = None,
    confirm: Confirm | None = ask_in_terminal,
    force: bool = False,
) -> Recorded:
    """Record the vehicle at the MAVLink address `vehicle`, tracked from `mocap`, as `out`.

    `mocap` is the address of QTM, or of an underwater GPS, and `camera` that of the video to keep.
    By default it only listens while a pilot flies, until `seconds` have passed or Ctrl-C. With
    `excite` it arms the vehicle and flies the identification manoeuvre, or else `plan`, inside
    `tank`, once `confirm` has agreed; `confirm=None` doesn't ask.
    """
    check_output(out, force, RUN_FILE)
    if seconds is not None and not 0 < seconds < math.inf:
        raise ReeftwinError("record for a positive number of seconds")
    if excite and tank is None:
        raise ReeftwinError(
            "nothing arms without the tank's description: give --tank; `reeftwin tank` drafts one "
            "from a piloted recording"
        )
    if excite and mocap.startswith(SCHEMES):
        raise ReeftwinError("--excite needs motion capture: underwater GPS is too rough to fit to")
    if plan is not None and not excite:
        raise ReeftwinError("a plan is flown only with --excite, which arms the vehicle")
    described = None if tank is None else load_tank(tank)
    designed = None if plan is None else load_plan(plan)
    if designed and described:
        designed.require_room_in(described)
        if not mix_configurations:
            require_configuration(designed.twin, configuration)
    body = body or (described.vehicle_body if described else None)
    with connect(vehicle, mocap, described, body, system_id, camera) as rig:

        def start_run() -> None:
            made_by = Provenance(command="record", seed=seed if excite and not plan else None)
            rig.start_run(out, force, made_by, described, configuration)
            if marker_rotation is not None:
                rig.note_markers(marker_rotation)

        if described is not None and excite:
            twin = cautious(designed.twin if designed else load_twin(frame=rig.frame))
            control = Control(rig, twin, described, limits or SafetyLimits(), Limits())
            excitation.rehearse()

            def manoeuvre(control: Control) -> str:
                if designed:
                    return excitation.fly_plan(control, designed, seconds or math.inf)
                return excitation.excite(control, seconds or excitation.DEFAULT_SECONDS, seed)

            ending = sortie([control], confirm, start_run, manoeuvre)
        else:
            start_run()
            ending = _listen(rig, seconds)
        return Recorded(Path(out), ending, rig.simulated)


def _listen(rig: Rig, seconds: float | None) -> Ending:
    note("Recording. Ctrl-C ends it.")
    telemetry = rig.vehicle.telemetry
    with interruptions(keys=False) as interrupted:

        def cut_short() -> Ending | None:
            if fault := rig.failure or (telemetry.rebooted and "the vehicle rebooted"):
                return Ending(fault, planned=False)
            return Ending(f"ended by {how}", planned=True) if (how := interrupted()) else None

        with live_line(rig.status):
            rig.wait(seconds or math.inf, cut_short)
        ending = cut_short() or Ending(f"{seconds:g} s were recorded", planned=True)
        if rig.frames_stopped:
            ending = Ending(f"{ending.reason}, but QTM's frames had stopped", planned=False)
        if fault := rig.video and rig.video.fault:
            ending = Ending(f"{ending.reason}, but {fault}", planned=False)
        rig.end_run(ending.reason)
    return ending
