"""The emulated vehicle's parameters and modes."""

import numpy as np

from reeftwin.core.ardusub import MANUAL, MOTORS, Frame

STABILIZE, ACRO, ALT_HOLD, MOTOR_DETECT, SURFTRAK = 0, 1, 2, 20, 21
MODES = (STABILIZE, ACRO, ALT_HOLD, MANUAL, MOTOR_DETECT, SURFTRAK)
"""The others need a position source."""

FRAMES: dict[int, Frame] = {1: "standard", 2: "heavy"}
DIRECTIONS = tuple(f"MOT_{motor + 1}_DIRECTION" for motor in range(MOTORS))

DEFAULTS: dict[str, float] = {
    "SYSID_THISMAV": 1,
    "SYSID_MYGCS": 255,
    "FRAME_CONFIG": 2,
    **dict(zip(DIRECTIONS, (-1, -1, 1, 1, -1, 1, 1, -1), strict=True)),
    "MOT_PWM_MIN": 1100,
    "MOT_PWM_MAX": 1900,
    "MOT_SPOOL_TIME": 0.5,
    "MOT_FV_CPLNG_K": 1.0,
    "MOT_BAT_CURR_MAX": 0.0,
    "FS_GCS_ENABLE": 2,
    "FS_PILOT_INPUT": 2,
    "FS_PILOT_TIMEOUT": 3.0,
    "FS_LEAK_ENABLE": 1,
    "RC_OVERRIDE_TIME": 3.0,
    "RC_SPEED": 200,
    **{
        f"RC{channel}_{end}": value
        for channel in range(1, 7)
        for end, value in (("MIN", 1100), ("MAX", 1900), ("TRIM", 1100 if channel == 3 else 1500))
    },
    "ACRO_YAW_P": 3.375,
    "JS_GAIN_DEFAULT": 0.5,
    "JS_THR_GAIN": 1.0,
    "INS_GYRO_FILTER": 20,
    "SIM_SPEEDUP": 1,  # As in SITL. Clients label their runs as simulated by it.
    "ARMING_CHECK": 448,
    "BATT_LOW_VOLT": 0.0,
    "BARO_SPEC_GRAV": 1.0,
    "GRIP_ENABLE": 0,
}
"""Each has the type of its default."""


def stored(name: str, value: float) -> float:
    """What the firmware keeps of `value`."""
    return int(value) if isinstance(DEFAULTS[name], int) else float(np.float32(value))
