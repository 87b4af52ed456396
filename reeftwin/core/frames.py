"""Other people's frames and units, converted to ours.

Ours: world z up, body forward-left-up, SI, quaternions scalar first and from body to world.
Functions take one sample or an array of them, and a lost (NaN) sample stays lost.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats

# Exact, because timestamps are large and their differences small.
SECONDS = {
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "ns": Fraction(1, 10**9),
    "min": Fraction(60),
    "day": Fraction(86400),
}
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
RADIANS = {"rad": 1.0, "deg": math.pi / 180}
VOLTS = {"V": 1.0, "mV": 1e-3}

# The columns are the source's x, y and z in our world. Each is the shortest turn that puts z up,
# and z-down turns about x, so that a vehicle heading along x still does.
WORLDS = {
    "z-up": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "z-down": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "y-up": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "y-down": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "x-up": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "x-down": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}

DIRECTIONS = {
    "forward": (1, 0, 0),
    "back": (-1, 0, 0),
    "left": (0, 1, 0),
    "right": (0, -1, 0),
    "up": (0, 0, 1),
    "down": (0, 0, -1),
}


@dataclass(frozen=True)
class Axes:
    """A source's right-handed frames: its vertical axis, and where its body x, y and z point."""

    world: str = "z-up"
    body: str = "forward-left-up"

    def __post_init__(self) -> None:
        if self.world not in WORLDS:
            raise ValueError(f"world is {self.world!r}; choose from {', '.join(WORLDS)}")
        words = self.body.split("-")
        if len(words) != 3 or not set(words) <= DIRECTIONS.keys():
            raise ValueError(
                f"body is {self.body!r}; give where x, y and z point, as in forward-right-down, "
                f"from {', '.join(DIRECTIONS)}"
            )
        if np.linalg.det(self._body_to_ours) < 0.5:
            raise ValueError(f"body is {self.body!r}, which is not a right-handed frame")

    def world_vector(self, vector: Floats) -> Floats:
        """A position or a velocity along the source's world axes, along ours."""
        return vector @ self._world_to_ours.T

    def body_vector(self, vector: Floats) -> Floats:
        """A velocity or a rate along the source's body axes, along ours."""
        return vector @ self._body_to_ours.T

    def attitude(self, quaternion: Floats) -> Floats:
        """The source's body-to-world quaternion as ours: R = W R_source Bᵀ."""
        world = Rotation.from_matrix(self._world_to_ours)
        body = Rotation.from_matrix(self._body_to_ours)
        # The product is linear in the quaternion, so a matrix does it, and passes NaN through.
        basis = Rotation.from_quat(np.eye(4), scalar_first=True)
        return quaternion @ (world * basis * body.inv()).as_quat(scalar_first=True)

    @property
    def _world_to_ours(self) -> Floats:
        return np.array(WORLDS[self.world], dtype=float)

    @property
    def _body_to_ours(self) -> Floats:
        return np.array([DIRECTIONS[word] for word in self.body.split("-")], dtype=float).T


NED = Axes("z-down", "forward-right-down")
"""MAVLink's and ArduSub's frames. The conversion is its own inverse."""


def quaternion_from_euler(roll_pitch_yaw: Floats, order: str = "ZYX") -> Floats:
    """Roll is about x, pitch about y and yaw about z. ZYX is R = Rz(yaw) Ry(pitch) Rx(roll)."""
    angles = roll_pitch_yaw[..., ["XYZ".index(axis) for axis in order]]
    lost = np.isnan(angles).any(axis=-1, keepdims=True)
    rotation = Rotation.from_euler(order, np.where(lost, 0.0, angles))
    return np.where(lost, np.nan, rotation.as_quat(scalar_first=True))


def pose_from_qtm(millimetres: Floats, rotation: Floats) -> Floats:
    """QTM's position and nine `Rot[]`, column by column, as `x y z qw qx qy qz` on the same axes.

    QTM marks a lost body with NaN, or with a matrix of one value, such as zero.
    """
    tracked = np.isfinite(millimetres).all(axis=-1) & np.isfinite(rotation).all(axis=-1)
    tracked &= (rotation != rotation[..., :1]).any(axis=-1)
    columns = np.where(tracked[..., None], rotation, np.eye(3).ravel())
    matrix = columns.reshape(*rotation.shape[:-1], 3, 3).swapaxes(-1, -2)
    # They are off only by rounding, and orthogonalising each would take most of an import's time.
    quaternion = Rotation.from_matrix(matrix, assume_valid=True).as_quat(True, scalar_first=True)
    pose = np.concatenate([millimetres * METRES["mm"], quaternion], axis=-1)
    return np.where(tracked[..., None], pose + 0.0, np.nan)


def world_to_body(quaternion: Floats, vector: Floats) -> Floats:
    """A vector along the world's axes, along those of a body with this unit quaternion."""
    scalar, axis = quaternion[..., :1], quaternion[..., 1:]
    twist = 2 * np.cross(vector, axis)
    return vector + scalar * twist + np.cross(twist, axis)


def heading_of(poses: Floats) -> Floats:
    """The turn about the vertical, from the x axis."""
    return 2 * np.arctan2(poses[..., 6], poses[..., 3])


def roll_pitch_yaw(rotation: Rotation) -> tuple[float, float, float]:
    """In degrees, as files and messages give them."""
    return tuple(rotation.as_euler("xyz", degrees=True, suppress_warnings=True))
