"""The RC channels, as overrides and a joystick write them."""

from typing import Any

NEUTRAL = 1500
CHANNELS = 16
STICK_CHANNELS = 6

_UNCHANGED = 65535


class Inputs:
    """With no receiver to fall back on, a released or expired channel keeps its last value."""

    def __init__(self, parameters: dict[str, float]) -> None:
        self.gain = parameters["JS_GAIN_DEFAULT"]
        self.sampled = [NEUTRAL] * 8 + [1100] * 3 + [0] * 5
        self._written = list(self.sampled)
        self._parameters = parameters

    def sample(self) -> None:
        self.sampled = list(self._written)

    def centre(self) -> None:
        self._written[:STICK_CHANNELS] = self.sampled[:STICK_CHANNELS] = [NEUTRAL] * STICK_CHANNELS

    def override(self, message: Any) -> None:
        for channel in range(CHANNELS):
            value = getattr(message, f"chan{channel + 1}_raw")
            if value == (0 if channel < 8 else 65534):
                self._written[channel] = self.sampled[channel]
            elif value not in (0, _UNCHANGED):
                self._written[channel] = value

    def joystick(self, message: Any) -> None:
        self._written[:STICK_CHANNELS] = self.channels_for(message)

    def channels_for(self, message: Any) -> list[int]:
        """Pitch, roll, heave, yaw, forward and lateral, for a MANUAL_CONTROL."""
        heave = 0.8 * self.gain * self._parameters["JS_THR_GAIN"] * (message.z - 500)
        planar = (0.4 * self.gain * value for value in (message.r, message.x, message.y))
        offsets = message.s, message.t, heave, *planar
        return [int(min(max(NEUTRAL + offset, 1100), 1900)) for offset in offsets]
