"""The vehicle's gripper, on one of the autopilot's outputs."""

import math

from reeftwin.core.tank import GripperWiring
from reeftwin.hil.rig import Rig
from reeftwin.hil.safety.stopping import Stopped

_RESEND_SECONDS = 0.1
_PATIENCE = 1.0


class Servo:
    """A command can be lost, so each is repeated until telemetry shows it."""

    def __init__(self, rig: Rig, wiring: GripperWiring) -> None:
        self._rig, self.wiring = rig, wiring
        self._pulse, self._sent_at, self._unheeded_since = wiring.stop, -math.inf, math.inf

    def drive(self, grip: float, now: float) -> None:
        """Call it at each tick. It raises `Stopped` if the output doesn't follow."""
        if self._shows(self._pulse):
            self._unheeded_since = math.inf
        elif now - self._unheeded_since > _PATIENCE:
            raise Stopped(f"the gripper's output didn't follow for {_PATIENCE:g} s")
        pulse = self.wiring.pulse_for(grip)
        if pulse != self._pulse or (
            not self._shows(pulse) and now - self._sent_at > _RESEND_SECONDS
        ):
            self._rig.vehicle.set_output(self.wiring.output, pulse)
            self._pulse, self._sent_at = pulse, now
            self._unheeded_since = min(self._unheeded_since, now)

    def stop(self) -> bool:
        """Whether the vehicle confirmed it. Whatever the fingers hold stays in them."""
        self._pulse = self.wiring.stop
        for _ in range(round(_PATIENCE / _RESEND_SECONDS)):
            self._rig.vehicle.set_output(self.wiring.output, self._pulse)
            self._rig.wait(_RESEND_SECONDS)
            if self._shows(self._pulse):
                return True
        return False

    def _shows(self, pulse: int) -> bool:
        return self._rig.vehicle.telemetry.output(self.wiring.output) == pulse
