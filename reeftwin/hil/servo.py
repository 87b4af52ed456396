"""The vehicle's gripper, on one of the autopilot's outputs."""

import math

from reeftwin.core.tank import GripperWiring
from reeftwin.hil.rig import Rig
from reeftwin.hil.safety.stopping import Stopped

_RESEND_SECONDS = 0.1
_PATIENCE = 1.0
_PROBE = 3  # µs: too little to move anything.


class Servo:
    """A command can be lost, so each is repeated until telemetry shows it."""

    def __init__(self, rig: Rig, wiring: GripperWiring) -> None:
        self._rig, self.wiring = rig, wiring
        self._pulse = self._shown = wiring.stop
        self._sent_at, self._unheeded_since = -math.inf, math.inf

    def drive(self, grip: float, now: float) -> None:
        """Call it at each tick. It raises `Stopped` if the output doesn't follow."""
        shown, pulse = self._output, self.wiring.pulse_for(grip)
        if shown == self._pulse or shown != self._shown:  # It may be a command behind.
            self._shown, self._unheeded_since = shown, math.inf
        elif now - self._unheeded_since > _PATIENCE:
            raise Stopped(f"the gripper's output didn't follow for {_PATIENCE:g} s")
        if pulse != self._pulse or (shown != pulse and now - self._sent_at > _RESEND_SECONDS):
            self._send(pulse)
            self._sent_at, self._unheeded_since = now, min(self._unheeded_since, now)

    def follows(self) -> bool:
        """A motor or a mount may rest at the stopping pulse, so it is first nudged off that."""
        return self._settle_at(self.wiring.stop + _PROBE) & self.stop()

    def halt(self) -> None:
        """Without waiting. Whatever the fingers hold stays in them."""
        self._send(self.wiring.stop)

    def stop(self) -> bool:
        """Whether the vehicle confirmed it."""
        return self._settle_at(self.wiring.stop)

    @property
    def _output(self) -> int:
        return self._rig.vehicle.telemetry.output(self.wiring.output)

    def _send(self, pulse: int) -> None:
        self._pulse = pulse
        self._rig.vehicle.set_output(self.wiring.output, pulse)

    def _settle_at(self, pulse: int) -> bool:
        for _ in range(round(_PATIENCE / _RESEND_SECONDS)):
            self._send(pulse)
            self._rig.wait(_RESEND_SECONDS)
            if self._output == pulse:
                return True
        return False
