"""One armed outing, from the checks before it to the saved run."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import rich.prompt
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import roll_pitch_yaw
from reeftwin.core.progress import console, live_line, note
from reeftwin.core.spatial import ZERO
from reeftwin.datasets.alignment.turns import gyro_lag
from reeftwin.hil.bearing_trial import try_bearing
from reeftwin.hil.control import Control
from reeftwin.hil.links.navigator import Navigator
from reeftwin.hil.safety import pulses
from reeftwin.hil.safety.preflight import check_before_arming, check_gripper, pilot_failsafe
from reeftwin.hil.safety.stopping import Interrupted, Recalled, Stopped, interruptions
from reeftwin.hil.threads import in_background, prompt_threads

Confirm = Callable[[str], bool]

_LARGEST_MARKER_HEIGHT = 0.35
_PULSES_APART = 1.25  # Seconds. In step, one vehicle could pass for another's marker body.


@dataclass(frozen=True)
class Ending:
    reason: str
    planned: bool
    """False if a fault or a person cut it short."""
    interrupted: bool = False
    """Whether a key or a signal did."""


def sortie(
    controls: Sequence[Control],
    confirm: Confirm | None,
    start_runs: Callable[[], None],
    fly: Callable[[Control], str],
) -> Ending:
    """Check, ask, arm, pulse, `fly`, disarm and save, for vehicles that stop together.

    `fly` is called for each in a thread of its own, and returns why it ended.
    """
    for control in controls:
        control.others = [other for other in controls if other is not control]
    _check(controls)
    if confirm is not None:
        which = f"the {len(controls)} vehicles" if controls[1:] else "the vehicle"
        if not confirm(f"The checks passed. Is everyone clear of the tank? Arm {which}"):
            raise ReeftwinError("not arming: it wasn't confirmed")
        _check(controls)  # The question may have stood for a long time.

    with interruptions(keys=True) as interrupted:
        ending = None
        try:
            with ExitStack() as stack:
                for control in controls:
                    control.interrupted = interrupted
                    stack.enter_context(pilot_failsafe(control.rig.vehicle))
                start_runs()
                note(f"Arming. Any key stops {'them' if controls[1:] else 'the vehicle'}.")
                with live_line(partial(_status, controls)), prompt_threads():
                    ending = _fly_together(controls, fly)
        except BaseException as error:
            ending = Ending(f"an error: {type(error).__name__}: {error}", planned=False)
            raise
        finally:
            assert ending is not None
            for control in controls:
                for what in control.unconfirmed:
                    warning = _naming(control, f"the vehicle didn't confirm {what}")
                    ending = replace(ending, reason=f"{ending.reason}; {warning}", planned=False)
            for control in controls:
                control.rig.end_run(ending.reason)
    return ending


def _check(controls: Sequence[Control]) -> None:
    for control in controls:
        try:
            check_before_arming(control.rig, control.twin, control.fence, control.limits)
            if control.gripper:
                check_gripper(control.gripper)
        except ReeftwinError as error:
            raise ReeftwinError(_naming(control, str(error))) from None


def _naming(control: Control, text: str) -> str:
    rig = control.rig
    return f"{rig.positions.bodies[rig.body]}: {text}" if control.others else text


def _status(controls: Sequence[Control]) -> str:
    return "\n".join(_naming(each, each.rig.status()) for each in controls)


def _fly_together(controls: Sequence[Control], fly: Callable[[Control], str]) -> Ending:
    def outing(index: int) -> str:
        with suppress(Stopped), controls[index].armed():
            _pulse(controls[index], index * _PULSES_APART)
            if isinstance(positions := controls[index].rig.positions, Navigator):
                try_bearing(controls[index], positions, index)
            return fly(controls[index])
        return ""

    others = [in_background(partial(outing, index)) for index in range(1, len(controls))]
    try:
        reason = outing(0)
    finally:
        wait(others)
    for other in others:
        other.result()
    for control in controls:
        if (fault := control.fault) and not isinstance(fault, Recalled):
            by_a_person = isinstance(fault, Interrupted)
            reason = str(fault) if by_a_person else _naming(control, str(fault))
            return Ending(reason, planned=False, interrupted=by_a_person)
    return Ending(reason, planned=True)


def _pulse(control: Control, delay: float) -> None:
    rig, telemetry, start = control.rig, control.rig.vehicle.telemetry, control.now + delay
    sent, inertial, poses, heights = [], [], [], []
    level = float(control.pose[2])

    def holding() -> Floats:
        return pulses.holding_sticks(control.pose[2] - level, control.motion[2])

    while control.now - start < pulses.SECONDS:
        control.tick()
        control.send(pulses.pulse_sticks(control.now - start) + holding())
        if control.now < start:
            continue
        sent.append((control.now, *control.sticks))
        inertial.append((telemetry.attitude_time, *telemetry.gyro, *telemetry.up))
        if control.new_pose:
            time, pose = control.new_pose
            poses.append((time, *pose))
            heights.append(pose[2] - (control.tank.surface - telemetry.depth))

    def judge() -> tuple[Rotation, tuple[float, ...]]:
        response = pulses.Response(*map(np.array, (sent, inertial, poses)))
        pulses.check_motors(response, rig.frame)
        rotation = pulses.marker_rotation(response, gyro_lag(telemetry.parameters))
        rig.note_markers(roll_pitch_yaw(rotation))
        if isinstance(rig.positions, Navigator):  # Its poses are the vehicle's own.
            return Rotation.identity(), ZERO
        # A team shares a twin, whose markers are at most one vehicle's.
        offset = ZERO if control.others else tuple(control.twin.record["marker_offset"])
        # A twin may not know where its markers are, but depth tells how high.
        height, twin = float(np.median(heights)), control.twin
        known = any(offset) and (twin.made_by is None or twin.has_measured("marker_offset.z"))
        if not known and abs(height) < _LARGEST_MARKER_HEIGHT:
            offset = (*offset[:2], height)
        return rotation, offset

    control.use_markers(*control.coast_through(judge, holding))


def ask_in_terminal(question: str) -> bool:
    try:
        return rich.prompt.Confirm.ask(question, console=console, default=False)
    except EOFError:
        raise ReeftwinError("not arming: there is nobody to ask; --yes answers for them") from None
