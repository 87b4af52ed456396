"""A bag's topics as our streams: frames converted, reversed motors undone, bad samples lost."""

import numpy as np

from reeftwin.core import frames
from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL, Frame
from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import STANDARD_MOTORS, ColumnMap
from reeftwin.datasets.importers.rosbag_topics import Topic
from reeftwin.datasets.tables.cells import first
from reeftwin.datasets.tables.checks import NORM_TOLERANCE, RANGES

_FRAME_CONFIGS: dict[float, Frame] = {1: "standard", 2: "heavy"}
_NO_OUTPUT = (0, 65535)


def pose_and_velocity(topic: Topic, column_map: ColumnMap, notes: list[str]) -> dict[str, Floats]:
    _require_stated_frames(topic, column_map)
    position, quaternion, twist = np.split(topic.values, [3, 7], axis=1)
    with np.errstate(over="ignore"):
        norm = np.linalg.norm(quaternion, axis=1)
    tracked = np.isfinite(position).all(axis=1) & (np.abs(norm - 1) <= NORM_TOLERANCE)
    if not tracked.any():
        raise ReeftwinError(f"no message of {topic.name} has a position and a unit quaternion")
    if not_unit := np.count_nonzero(np.abs(norm - 1) > NORM_TOLERANCE):
        notes.append(f"{not_unit:,} poses of {topic.name} have no unit quaternion, and are lost.")
    position = np.where(tracked[:, None], position, np.nan)
    quaternion = quaternion / np.where(tracked, norm, np.nan)[:, None]
    axes = column_map.axes
    streams = {"pose": np.hstack([axes.world_vector(position), axes.attitude(quaternion)])}
    if not twist.size or "velocity" in column_map.ignore:
        return streams

    measured = tracked & np.isfinite(twist).all(axis=1)
    linear, angular = np.split(np.where(measured[:, None], twist, np.nan), 2, axis=1)
    # Many motion-capture drivers leave the twist, or half of it, at zero.
    if not measured.any() or any(
        not rate[measured].any() and np.ptp(value[measured], axis=0).any()
        for rate, value in ((linear, position), (angular, quaternion))
    ):
        notes.append(f"The twist of {topic.name} is not filled in, and was left out.")
        return streams
    if column_map.velocity_frame == "world":
        linear = frames.world_to_body(quaternion, linear)
    return streams | {"velocity": np.hstack([axes.body_vector(linear), axes.body_vector(angular)])}


def _require_stated_frames(topic: Topic, column_map: ColumnMap) -> None:
    """REP 103 marks frames with z down by a suffix, but a pose needn't name its body's."""
    for name in topic.frames:
        if name.lower().endswith(("ned", "frd")) and name[-4:-3] in ("", "_", "/"):
            if not column_map.model_fields_set & {"world", "body"}:
                raise ReeftwinError(
                    f"{topic.name} uses the frame {name!r}, which has z down; state its axes in a "
                    '--map, such as world = "z-down" and body = "forward-right-down"'
                )
            return


def vehicle_frame(
    topic: Topic, parameters: dict[str, float], column_map: ColumnMap, notes: list[str]
) -> Frame | None:
    if column_map.frame:
        return column_map.frame
    if (config := parameters.get("FRAME_CONFIG")) is not None:
        if config not in _FRAME_CONFIGS:
            raise ReeftwinError(
                f"FRAME_CONFIG is {config:g}, neither the BlueROV2 (1) nor the Heavy (2)"
            )
        return _FRAME_CONFIGS[config]
    front, rear = topic.values[:, 4:STANDARD_MOTORS], topic.values[:, STANDARD_MOTORS:]
    if np.isin(rear, _NO_OUTPUT).all():
        notes.append(f"{topic.name} has no outputs 7 and 8, so the frame has six thrusters.")
        return "standard"
    if np.ptp(front, axis=0).any() and not np.ptp(rear, axis=0).all():
        notes.append(
            f"Output 7 or 8 of {topic.name} never changes; "
            'if the vehicle has six thrusters, set frame = "standard" in a --map.'
        )
    return None


def pwm(
    topic: Topic,
    frame: Frame | None,
    parameters: dict[str, float],
    column_map: ColumnMap,
    notes: list[str],
) -> Floats:
    motors = STANDARD_MOTORS if frame == "standard" else MOTORS
    values = np.where(np.isin(topic.values, _NO_OUTPUT), PWM_NEUTRAL, topic.values)
    values[:, motors:] = PWM_NEUTRAL
    low, high, cause = RANGES["pwm"]
    if (index := first(((values < low) | (values > high)).ravel())) is not None:
        row, motor = divmod(index, MOTORS)
        place = f"{topic.name}: message {row + 1}"
        raise ReeftwinError(f"{place}: output {motor + 1} is {values[row, motor]:g}, {cause}")
    columns = [motor - 1 for motor in _reversed_motors(motors, parameters, column_map, notes)]
    values[:, columns] = 2 * PWM_NEUTRAL - values[:, columns]
    return values


def _reversed_motors(
    motors: int, parameters: dict[str, float], column_map: ColumnMap, notes: list[str]
) -> list[int]:
    directions = {motor: parameters.get(f"MOT_{motor}_DIRECTION") for motor in range(1, motors + 1)}
    logged = [motor for motor, direction in directions.items() if direction and direction < 0]
    unknown = [motor for motor, direction in directions.items() if direction is None]
    if "reversed_motors" in column_map.model_fields_set:
        stated = sorted(set(column_map.reversed_motors))
        if set(stated).difference(unknown) != set(logged):
            notes.append(f"The map's reversed motors {stated} were used, not the bag's {logged}.")
        return stated
    if unknown:
        notes.append(
            f"The bag doesn't say whether motors {', '.join(map(str, unknown))} are reversed, so "
            "they were taken not to be; list those whose MOT_n_DIRECTION is -1 as reversed_motors "
            "in a --map."
        )
    return logged


def voltage(topic: Topic) -> Floats:
    """With no power module, the voltage reads 0 or 65.535."""
    low, high, _ = RANGES["battery"]
    return np.where((topic.values >= low) & (topic.values <= high), topic.values, np.nan)
