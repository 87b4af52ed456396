"""What must hold before the vehicle is armed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from reeftwin.core.ardusub import MANUAL, PWM_NEUTRAL
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import note
from reeftwin.hil.links.vehicle import RATES, VehicleLink
from reeftwin.hil.recorder import drain
from reeftwin.hil.rig import Rig
from reeftwin.hil.safety.fence import MARGIN, Fence
from reeftwin.hil.safety.limits import (
    LEAST_TRACKING_RATE,
    LONGEST_LATENCY,
    PILOT_TIMEOUT,
    STOP_AFTER,
    SafetyLimits,
)
from reeftwin.hil.servo import Servo
from reeftwin.twin import Twin

NEUTRAL = (int(PWM_NEUTRAL),) * 6

_NEUTRAL_AND_DISARM = 2
_PROBES = 3
_PROBE_SECONDS = 0.3


def check_before_arming(rig: Rig, twin: Twin, fence: Fence, limits: SafetyLimits) -> None:
    """Raise with every reason not to arm."""
    reasons = [*_vehicle_faults(rig, twin, limits), *_tracking_faults(rig, fence)]
    # The probe sends sticks, which is safe only to a disarmed vehicle that nobody else has.
    if reasons := reasons or list(_stick_faults(rig)):
        raise ReeftwinError(f"not arming: {'; '.join(reasons)}")


def check_gripper(gripper: Servo) -> None:
    if not gripper.follows():
        raise ReeftwinError(
            f"not arming: output {gripper.wiring.output} doesn't follow commands; check it under "
            f"[gripper], and set SERVO{gripper.wiring.output}_FUNCTION to 0"
        )


def _vehicle_faults(rig: Rig, twin: Twin, limits: SafetyLimits) -> Iterator[str]:
    vehicle, telemetry = rig.vehicle, rig.vehicle.telemetry
    parameters = telemetry.parameters
    heard = telemetry.attitude_time
    if not rig.wait(2 * STOP_AFTER, lambda: telemetry.attitude_time > heard) or telemetry.rebooted:
        yield "telemetry has stopped"
    if telemetry.armed:
        yield "the vehicle is armed already, so someone may be flying it; disarm it"
    if telemetry.mode != MANUAL:
        yield f"the vehicle is in mode {telemetry.mode}; put it in MANUAL"
    if rig.frame != twin.frame:
        yield f"the vehicle has the {rig.frame} frame, and the twin the {twin.frame} frame"
    obeyed = parameters.get("SYSID_MYGCS", parameters.get("MAV_GCS_SYSID", vehicle.system_id))
    if obeyed != vehicle.system_id:
        yield f"the vehicle obeys system id {obeyed:g} (SYSID_MYGCS); give --system-id {obeyed:g}"
    if not rig.wait(1.0, lambda: vehicle.round_trip + rig.positions.latency < LONGEST_LATENCY):
        latency = vehicle.round_trip + rig.positions.latency
        yield f"the latency is {1000 * latency:.0f} ms, over the {1000 * LONGEST_LATENCY:g} allowed"
    if not rig.wait(2.0, lambda: all(vehicle.rates.get(n, 0) >= r / 2 for n, r in RATES.items())):
        yield "telemetry stays too slow; stop any other program from setting its rates"
    if fault := rig.fault:
        yield fault
    if telemetry.leak:
        yield "the vehicle reports a leak"
    if parameters.get("FS_LEAK_ENABLE") == 0:
        yield "a leak wouldn't be reported; set FS_LEAK_ENABLE to 1"
    if (voltage := max(telemetry.voltages.copy(), default=0.0)) < limits.low_voltage:
        yield f"the battery reads {voltage:.1f} V, under the limit of {limits.low_voltage:g} V"


def _tracking_faults(rig: Rig, fence: Fence) -> Iterator[str]:
    seen = []

    def tracked() -> bool:
        sample = rig.positions.newest
        fresh = rig.clock.now() - rig.clock.time_of(sample) < STOP_AFTER
        if fresh and not math.isnan(sample.poses[rig.body, 0]):
            seen.append(sample.poses[rig.body])
        return bool(seen)

    if not rig.wait(STOP_AFTER, tracked):
        yield f"{rig.positions.bodies[rig.body]} isn't being tracked"
        return
    if (rate := rig.tracking_rate) < LEAST_TRACKING_RATE:
        yield f"poses come at {rate:.1f} Hz, and must at {LEAST_TRACKING_RATE:g} or more"
    clearance, nearest = min(
        (face.clearance - rig.positions.room_to_arm * math.hypot(*face.normal[:2]), face.name)
        for face in fence.faces(seen[0])
    )
    if clearance < MARGIN:
        yield f"the vehicle is outside the fence, too near {nearest}; move it to mid-water"


def _stick_faults(rig: Rig) -> Iterator[str]:
    """Another station's sticks aren't routed to us, but they overwrite ours in the vehicle's echo.

    The probes lie within the thrusters' dead band.
    """
    vehicle, echoes = rig.vehicle, rig.vehicle.telemetry.channels
    heard = overwritten = 0
    for attempt in range(1, _PROBES + 1):
        probe = tuple(neutral + attempt + channel for channel, neutral in enumerate(NEUTRAL))
        echoes.clear()
        vehicle.send_channels(probe)
        rig.wait(_PROBE_SECONDS)
        # The pilot failsafe centres the sticks itself, so what comes after it says nothing.
        timeout = vehicle.telemetry.parameters["FS_PILOT_TIMEOUT"]
        echoed = drain(echoes)[: max(int(0.8 * timeout * RATES["RC_CHANNELS"]), 1)]
        heard += probe in echoed
        overwritten += probe in echoed and echoed[-1] != probe
    vehicle.send_channels(NEUTRAL)
    if overwritten or rig.clock.now() - vehicle.other_sticks_time < 2.0:
        yield "another station is sending sticks; turn off its joystick"
    elif heard < _PROBES - 1:
        yield "our sticks don't reach the vehicle, or another station's overwrite them"


@contextmanager
def pilot_failsafe(vehicle: VehicleLink) -> Iterator[None]:
    """Have the vehicle stop itself within `PILOT_TIMEOUT` if we fall silent, then put that back."""
    before = vehicle.telemetry.parameters.copy()
    wanted = {
        "FS_PILOT_INPUT": _NEUTRAL_AND_DISARM,
        "FS_PILOT_TIMEOUT": min(before["FS_PILOT_TIMEOUT"], PILOT_TIMEOUT),
    }
    changed = [name for name, value in wanted.items() if before[name] != value]
    try:
        for name in changed:
            if not vehicle.set_parameter(name, wanted[name]):
                raise ReeftwinError(
                    f"not arming: the vehicle didn't accept {name} = {wanted[name]}"
                )
        yield
    finally:
        for name in changed:
            if not vehicle.set_parameter(name, before[name]):
                note(f"The vehicle didn't confirm {name} = {before[name]:g}; set it back yourself.")


def require_configuration(twin: Twin, configuration: str | None) -> None:
    """Refuse to fly on a twin of other ballast, payload or markers than the vehicle's."""
    if twin.configuration not in (None, configuration):
        raise ReeftwinError(
            f"not arming: the twin is of the configuration {twin.configuration!r}; if the vehicle "
            "is too, say so with --configuration, or else give --mix-configurations"
        )
