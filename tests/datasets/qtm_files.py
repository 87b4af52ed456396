"""QTM's 6DOF export, written without any of the code that reads it back."""

import numpy as np
from scipy.spatial.transform import Rotation

TITLES = ["Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{index}]" for index in range(9))]


def write_qtm(
    path,
    times,
    poses_by_name,
    *,
    header=True,
    titles=True,
    clock=("Frame", "Time"),
    lost="",
    keys=None,
):
    """Write evenly spaced poses, each `x y z qw qx qy qz` in metres or NaN where lost.

    `lost` is the text of a lost body's cells, and `keys` adds header lines or replaces them.
    """
    times = np.asarray(times, dtype=float)
    frequency = round((len(times) - 1) / (times[-1] - times[0]), 3)
    lines = []
    if header:
        entries = {
            "NO_OF_FRAMES": [len(times)],
            "NO_OF_CAMERAS": [8],
            "NO_OF_BODIES": [len(poses_by_name)],
            "FREQUENCY": [f"{frequency:g}"],
            "DESCRIPTION": ["--"],
            "TIME_STAMP": ["2024-01-12, 14:30:05.250", "4321.5"],
            "DATA_INCLUDED": ["6D"],
            "BODY_NAMES": list(poses_by_name),
        } | (keys or {})
        lines += ["\t".join(map(str, [key, *values])) for key, values in entries.items()]
    if titles:
        names = [title for name in poses_by_name for title in (f"{name} X", *TITLES, "")]
        lines.append("\t".join([*clock, *names]))
    stamps = {
        "Frame": [
            f"{frame:.0f}" for frame in round(times[0] * frequency) + 1 + np.r_[: len(times)]
        ],
        "Time": [f"{time:.5f}" for time in times],
    }
    columns = [stamps[name] for name in clock]
    columns += [_body_cells(np.asarray(poses), lost) for poses in poses_by_name.values()]
    lines += map("\t".join, zip(*columns, strict=True))
    path.write_bytes("".join(f"{line}\r\n" for line in lines).encode())
    return path


def _body_cells(poses, lost):
    missing = np.isnan(poses).any(axis=1)
    quaternions = np.where(missing[:, None], [1.0, 0, 0, 0], poses[:, 3:])
    attitude = Rotation.from_quat(quaternions, scalar_first=True)
    angles = attitude.as_euler("XYZ", degrees=True, suppress_warnings=True)
    columns = [attitude.apply(axis) for axis in np.eye(3)]
    values = np.hstack([poses[:, :3] * 1000, angles, np.full((len(poses), 1), 0.5), *columns])
    return [
        f"{lost}\t" * 16 if gone else "%.5f\t" * 16 % tuple(row)
        for row, gone in zip(values.tolist(), missing, strict=True)
    ]
