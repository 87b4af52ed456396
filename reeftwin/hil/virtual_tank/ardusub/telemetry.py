"""What the vehicle's sensors read, as MAVLink messages. Its axes are north-east-down."""

import math
import random
import time
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.arrays import Floats
from reeftwin.core.frames import NED
from reeftwin.hil.virtual_tank.ardusub.failsafes import Failsafes
from reeftwin.hil.virtual_tank.ardusub.inputs import CHANNELS
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle
from reeftwin.hil.virtual_tank.hidden import Hidden
from reeftwin.hil.virtual_tank.plant import Plant
from reeftwin.twin.hydrodynamics import GRAVITY

TO_NED = NED.body_vector(np.ones(3))
"""The sign of each axis, for the world and the body alike."""

_GYRO_NOISE, _ANGLE_NOISE, _FORCE_NOISE, _DEPTH_NOISE = 0.003, 0.0005, 0.03, 0.002
_AIR_PRESSURE, _PRESSURE_PER_METRE = 1013.25, 98.0  # hPa
_TEMPERATURE = 2000  # Hundredths of a degree.
_SENSORS = 0x0220FC0F
_WRAP = 2**32


class Telemetry:
    """A method for each message, with its name."""

    def __init__(self, vehicle: Vehicle, failsafes: Failsafes, plant: Plant, hidden: Hidden):
        self._vehicle, self._failsafes, self._plant = vehicle, failsafes, plant
        self._hidden = hidden
        self._gauss = random.Random(hidden.boot_time).gauss
        self._gyro: Floats = np.zeros(3)
        self._booted = time.time() - vehicle.clock

    def filter_gyro(self) -> None:
        """Lag by as much as the firmware's two-pole filter does."""
        cutoff, step = self._vehicle.parameters["INS_GYRO_FILTER"], self._plant.time_step
        lag = math.sqrt(2) / (math.tau * cutoff) if cutoff > 0 else 0.0
        # The plant's rate is its mean over the last step, so it is half a step old already.
        self._gyro += (self._plant.motion[3:] - self._gyro) * min(step / (lag + step / 2), 1.0)

    def heartbeat(self) -> Any:
        vehicle = self._vehicle
        status = mavlink.MAV_STATE_ACTIVE if vehicle.armed else mavlink.MAV_STATE_STANDBY
        return mavlink.MAVLink_heartbeat_message(
            mavlink.MAV_TYPE_SUBMARINE,
            mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
            81 + mavlink.MAV_MODE_FLAG_SAFETY_ARMED * vehicle.armed,
            vehicle.mode,
            mavlink.MAV_STATE_CRITICAL if self._failsafes.active else status,
            3,
        )

    def attitude(self) -> Any:
        angles = (self._gauss(angle, _ANGLE_NOISE) for angle in self._angles())
        return mavlink.MAVLink_attitude_message(self._milliseconds, *angles, *self._rates())

    def raw_imu(self) -> Any:
        microseconds = round(self._vehicle.clock * 1e6)
        return mavlink.MAVLink_raw_imu_message(microseconds, *self._imu(), 0, _TEMPERATURE)

    def scaled_imu2(self) -> Any:
        return mavlink.MAVLink_scaled_imu2_message(self._milliseconds, *self._imu(), _TEMPERATURE)

    def servo_output_raw(self) -> Any:
        microseconds = round(self._vehicle.clock * 1e6) % _WRAP
        return mavlink.MAVLink_servo_output_raw_message(microseconds, 0, *self._vehicle.outputs)

    def rc_channels(self) -> Any:
        channels = self._vehicle.inputs.sampled
        return mavlink.MAVLink_rc_channels_message(
            self._milliseconds, CHANNELS, *channels, 0, 0, 255
        )

    def global_position_int(self) -> Any:
        height = round(-1000 * self._depth())
        sinking, heading = _int16(-100 * self._plant.motion[2]), int(100 * self._heading()) % 36000
        return mavlink.MAVLink_global_position_int_message(
            self._milliseconds, 0, 0, height, height, 0, 0, sinking, heading
        )

    def vfr_hud(self) -> Any:
        height, climb = round(-self._depth(), 2), self._plant.motion[2]
        return mavlink.MAVLink_vfr_hud_message(0, 0, int(self._heading()), 0, height, climb)

    def scaled_pressure(self) -> Any:
        return mavlink.MAVLink_scaled_pressure_message(
            self._milliseconds, _AIR_PRESSURE, 0, _TEMPERATURE
        )

    def scaled_pressure2(self) -> Any:
        pressure = _AIR_PRESSURE + _PRESSURE_PER_METRE * max(self._depth(), 0.0)
        return mavlink.MAVLink_scaled_pressure2_message(
            self._milliseconds, pressure, 0, _TEMPERATURE
        )

    def sys_status(self) -> Any:
        return mavlink.MAVLink_sys_status_message(
            _SENSORS, _SENSORS, _SENSORS, 200, *self._battery(), -1, 0, 0, 0, 0, 0, 0
        )

    def battery_status(self) -> Any:
        voltage, current = self._battery()
        used = round(self._plant.battery.used / 3.6)
        return mavlink.MAVLink_battery_status_message(
            0, 0, 0, 32767, [voltage] + [65535] * 9, current, used, -1, -1
        )

    def system_time(self) -> Any:
        microseconds = round((self._booted + self._vehicle.clock) * 1e6)
        return mavlink.MAVLink_system_time_message(microseconds, self._milliseconds)

    def named_value_float(self) -> Any:
        gain = self._vehicle.inputs.gain
        return mavlink.MAVLink_named_value_float_message(self._milliseconds, b"PilotGain", gain)

    @property
    def _milliseconds(self) -> int:
        return round(self._vehicle.clock * 1e6) // 1000 % _WRAP

    def _angles(self) -> tuple[float, float, float]:
        rotation = self._plant.rotation
        yaw = self._hidden.heading_offset - math.atan2(rotation[1, 0], rotation[0, 0])
        pitch = math.atan2(rotation[2, 0], math.hypot(rotation[2, 1], rotation[2, 2]))
        return math.atan2(rotation[2, 1], rotation[2, 2]), pitch, math.remainder(yaw, math.tau)

    def _heading(self) -> float:
        return math.degrees(self._angles()[2]) % 360

    def _rates(self) -> list[float]:
        rates = (self._gyro + self._hidden.gyro_bias) * TO_NED
        return [self._gauss(rate, _GYRO_NOISE) for rate in rates.tolist()]

    def _imu(self) -> list[int]:
        """Specific force in milli-g, rates in mrad/s, and a compass that reads nothing."""
        force = ((self._plant.specific_force + self._hidden.force_bias) * TO_NED).tolist()
        in_g = [self._gauss(value, _FORCE_NOISE) / GRAVITY for value in force]
        return [_int16(1000 * value) for value in (*in_g, *self._rates(), 0, 0, 0)]

    def _depth(self) -> float:
        return self._gauss(self._plant.depth, _DEPTH_NOISE)

    def _battery(self) -> tuple[int, int]:
        battery = self._plant.battery
        return round(1000 * battery.voltage), _int16(100 * battery.current)


def _int16(value: float) -> int:
    return round(min(max(value, -32767), 32767))
