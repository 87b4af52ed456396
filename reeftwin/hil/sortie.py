"""One armed outing, from the checks before it to the saved run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import rich.prompt
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import roll_pitch_yaw
from reeftwin.core.progress import console, live_line, note
from reeftwin.datasets.alignment.turns import gyro_lag
from reeftwin.hil.control import Control
from reeftwin.hil.safety import pulses
from reeftwin.hil.safety.preflight import check_before_arming, pilot_failsafe
from reeftwin.hil.safety.stopping import Interrupted, Stopped, interruptions

Confirm = Callable[[str], bool]

_LARGEST_MARKER_HEIGHT = 0.35


@dataclass(frozen=True)
class Ending:
    reason: str
    planned: bool
    """False if a fault or a person cut it short."""
    interrupted: bool = False
    """Whether a key or a signal did."""


def sortie(
    control: Control, confirm: Confirm | None, start_run: Callable[[], None], fly: Callable[[], str]
) -> Ending:
    """Check, ask, arm, pulse, `fly`, disarm and save. `fly` returns why it ended."""
    rig = control.rig
    checks = rig, control.twin, control.fence, control.limits
    check_before_arming(*checks)
    if confirm is not None:
        if not confirm("The checks passed. Is everyone clear of the tank? Arm the vehicle"):
            raise ReeftwinError("not arming: it wasn't confirmed")
        check_before_arming(*checks)  # The question may have stood for a long time.

    with interruptions(keys=True) as control.interrupted:
        ending = None
        try:
            with pilot_failsafe(rig.vehicle):
                start_run()
                note("Arming. Any key stops the vehicle.")
                with live_line(rig.status), control.armed():
                    _pulse(control)
                    ending = Ending(fly(), planned=True)
        except Stopped as stop:
            ending = Ending(str(stop), planned=False, interrupted=isinstance(stop, Interrupted))
        except BaseException as error:
            ending = Ending(f"an error: {type(error).__name__}: {error}", planned=False)
            raise
        finally:
            assert ending is not None
            if control.unconfirmed:
                warning = "the vehicle didn't confirm that it disarmed: treat it as armed"
                ending = replace(ending, reason=f"{ending.reason}; {warning}", planned=False)
            rig.end_run(ending.reason)
    return ending


def _pulse(control: Control) -> None:
    rig, telemetry, start = control.rig, control.rig.vehicle.telemetry, control.now
    sent, inertial, poses, heights = [], [], [], []
    level = float(control.pose[2])

    def holding() -> Floats:
        return pulses.holding_sticks(control.pose[2] - level, control.motion[2])

    while control.now - start < pulses.SECONDS:
        control.tick()
        control.send(pulses.pulse_sticks(control.now - start) + holding())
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
        offset = tuple(control.twin.record["marker_offset"])
        # A twin may not know where its markers are, but depth tells how high.
        height, twin = float(np.median(heights)), control.twin
        given = twin.made_by is None and any(offset)
        if not (
            given or twin.has_measured("marker_offset.z") or abs(height) >= _LARGEST_MARKER_HEIGHT
        ):
            offset = (*offset[:2], height)
        return rotation, offset

    control.use_markers(*control.coast_through(judge, holding))


def ask_in_terminal(question: str) -> bool:
    try:
        return rich.prompt.Confirm.ask(question, console=console, default=False)
    except EOFError:
        raise ReeftwinError("not arming: there is nobody to ask; --yes answers for them") from None
