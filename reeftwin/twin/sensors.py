"""What a vehicle's sensors and the motion capture read in a simulation, with their noise."""

import numpy as np
import pydantic
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Records
from reeftwin.core.files import Settings
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import UP, add, scale, store, turned, vector
from reeftwin.twin.parameters import as_records
from reeftwin.twin.simulation import Simulation
from reeftwin.twin.state import read_state, shifted
from reeftwin.twin.terrain import Terrain

ALTIMETER_RANGE = 30.0


class Noise(Settings):
    """The standard deviation of each sample, in SI units."""

    position: pydantic.NonNegativeFloat = 0.002
    attitude: pydantic.NonNegativeFloat = 0.0035
    velocity: pydantic.NonNegativeFloat = 0.01
    gyro: pydantic.NonNegativeFloat = 0.005
    depth: pydantic.NonNegativeFloat = 0.002
    altitude: pydantic.NonNegativeFloat = 0.01
    acoustic_range: pydantic.NonNegativeFloat = 0.05


NO_NOISE = Noise(**dict.fromkeys(Noise.model_fields, 0.0))


class Sensors:
    """Each method takes a fresh sample for every vehicle, shaped (world, agent, ...)."""

    def __init__(self, simulation: Simulation, noise: Noise, rng: np.random.Generator) -> None:
        self._simulation = simulation
        self._noise = noise
        self._rng = rng

    def motion_capture(self) -> Floats:
        """The pose of the marker body."""
        simulation = self._simulation
        poses = np.empty(simulation.pose.shape)
        _track(
            as_records(simulation.parameters),
            simulation.pose,
            simulation.motion,
            self._rng.standard_normal(simulation.motion.shape),
            self._noise.position,
            self._noise.attitude,
            poses,
        )
        return poses

    def gyro(self) -> Floats:
        return self._noisy(self._simulation.motion[..., 3:], self._noise.gyro)

    def velocity(self) -> Floats:
        """Surge, sway and heave over the ground, as an inertial navigator gives them."""
        return self._noisy(self._in_body_axes(self._simulation.motion), self._noise.velocity)

    def depth(self) -> Floats:
        """Below the surface, which in open water is at z = 0."""
        tank = self._simulation.scene.tank
        depth = (tank.surface if tank else 0.0) - self._simulation.pose[..., 2]
        return self._noisy(depth, self._noise.depth)

    def altitude(self) -> Floats:
        """The range to the floor along the vehicle's downward axis; NaN with no echo."""
        pose, tank = self._simulation.pose, self._simulation.scene.tank
        height = pose[..., 2] - Terrain(tank).under(pose) - (tank.floor if tank else -np.inf)
        upright = self._in_body_axes(np.broadcast_to(UP, (*pose.shape[:2], 3)))[..., 2]
        echo = (upright > 0) & (height < ALTIMETER_RANGE * upright)
        slant = np.divide(height, upright, out=np.full_like(height, np.nan), where=echo)
        return self._noisy(slant, self._noise.altitude)

    def acoustic_range(self, beacons: Floats) -> Floats:
        """The distance to a beacon in each world, given as (world, 3)."""
        distance = np.linalg.norm(self._simulation.pose[..., :3] - beacons[:, None], axis=-1)
        return np.abs(self._noisy(distance, self._noise.acoustic_range))

    def _noisy(self, values: Floats, deviation: float) -> Floats:
        return values + deviation * self._rng.standard_normal(values.shape)

    def _in_body_axes(self, vectors: Floats) -> Floats:
        attitude = Rotation.from_quat(self._simulation.pose[..., 3:], scalar_first=True)
        return attitude.apply(np.array(vectors[..., :3]), inverse=True)


@kernel
def _track(
    vehicles: Records,
    pose: Floats,
    motion: Floats,
    noise: Floats,
    position_noise: float,
    attitude_noise: float,
    tracked: Floats,
) -> None:
    for at in np.ndindex(vehicles.shape):
        marker = shifted(read_state(pose[at], motion[at]), vector(vehicles[at].marker_offset))
        store(tracked[at], 0, add(marker.position, scale(vector(noise[at]), position_noise)))
        store(tracked[at], 3, turned(marker.attitude, scale(vector(noise[at], 3), attitude_noise)))
