"""A designed minute against a minute of the default manoeuvre, flown over and over. Simulated.

    python benchmarks/design_variance.py [SEED...]

Both fly through the code that `record` uses, with its autopilot, fence and limits, but with no
links. A first default minute gives the twin that the plan is designed for. Each minute is then
fitted alone, and the fits' predictions after 2 s, on a further default minute, are compared with
the true vehicle's.
"""

import math
import sys

import numpy as np
import pandas as pd

from reeftwin.core.files import Provenance
from reeftwin.core.tank import load_tank
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.hil import excitation
from reeftwin.hil.control import CENTRED, Control
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.identification import design, identify
from reeftwin.identification.blocks import FREE_START, cut_block
from reeftwin.identification.open_water import Variants, pose_errors
from reeftwin.identification.signals import Signals
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.autopilot import PERIOD
from reeftwin.twin.coasting import cautious
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene
from reeftwin.twin.thrusters import MOUNTS

SECONDS, REPEATS = 60, 6
TANK = load_tank(None)
# The RMS force of unsteady water in newtons, and its growth with each newton of thrust.
WATERS = {"still": (0.0, 0.0), "unsteady": (0.1, 0.004)}
WATER_LEVERS = np.array([1, 1, 1, 0.07, 0.07, 0.07])


class SimulatedControl:
    """What a manoeuvre needs of a `Control`, on a simulated vehicle with poses at 10 Hz."""

    hover = Control.hover

    def __init__(
        self, twin: Twin, vehicle: Twin, water: tuple[float, float], seed: list[int]
    ) -> None:
        self.tank, self.fence = TANK, Fence(TANK, twin, SafetyLimits())
        self.now = self.turns = 0.0
        self._rng, self._water, self._eddies = np.random.default_rng(seed), water, np.zeros(6)
        known = twin.with_parameters(marker_offset=vehicle.parameters["marker_offset"])
        self._plant = TwinPlant(known, Scene(), 1, self._rng, true_twin=vehicle)
        start = np.array([[[0, 0, 0.8, 1.0, 0, 0, 0]]])
        self._plant.reset(np.arange(1), Layout(start, np.empty((1, 0, 3))))
        self.pose = self._plant.state.estimated_pose[0, 0]
        self.motion = self._plant.state.estimated_motion[0, 0]
        self._rows, self.peaks = [], np.zeros(2)

    @property
    def truth(self) -> np.ndarray:
        """The vehicle as a fit should find it, with the links' delay in the thrusters'."""
        return self._plant.simulation.parameters[0]

    def tick(self) -> None:
        self.now += PERIOD
        self.turns += self.motion[5] * PERIOD / math.tau
        self.tilt = 2 * math.asin(math.hypot(*self.pose[4:6]))
        self.spare, _ = self.fence.spare(self.pose, self.motion[:3], self.tilt, CENTRED, 16.0)

    def follow(self, setpoints: np.ndarray) -> None:
        simulation = self._plant.simulation
        self._eddies += math.sqrt(2 * PERIOD) * self._rng.standard_normal(6) - PERIOD * self._eddies
        strength = self._water[0] + self._water[1] * np.abs(simulation.thrusts).sum()
        simulation.outside[0, 0] = strength * WATER_LEVERS * self._eddies
        pose = self._plant.sensors.motion_capture()[0, 0]
        self._plant.drive(setpoints, PERIOD)
        self._rows.append([self.now, *pose, *simulation.pwm[0, 0], simulation.voltage[0, 0]])
        speed = np.linalg.norm(simulation.motion[0, 0, :3])
        self.peaks = np.maximum(self.peaks, (math.degrees(self.tilt), speed))

    def last_minute(self) -> Run:
        names = ["time", *COLUMNS["pose"], *COLUMNS["pwm"], "voltage"]
        table = pd.DataFrame(self._rows, columns=names).tail(round((SECONDS + 3) / PERIOD))
        streams = {name: table[["time", *COLUMNS[name]]] for name in ("pose", "pwm", "battery")}
        info = RunInfo(made_by=Provenance(command="benchmark"), simulated=True)
        return Run("minute", info, streams | {"pose": streams["pose"].iloc[::5]})


def predictions(vehicles: np.ndarray, run: Run) -> np.ndarray:
    """(vehicle, window, 2, 3) errors after 2 s, in mm and degrees."""
    shots = cut_block(Signals(run), 0, FREE_START, np.array([[1.0, run.duration]]), 3).shots
    undisturbed = np.zeros((len(vehicles), 5)), np.zeros((len(vehicles), len(shots.pwm), 12))
    errors = pose_errors(Variants(vehicles, *undisturbed), MOUNTS["heavy"], shots)
    return errors[:, :, FREE_START.check_times.index(2.0)] * [[1000], [np.degrees(1)]]


def mean_square(deviations: np.ndarray) -> dict[str, float]:
    position, attitude = np.nanmean(np.square(deviations).sum(axis=-1), axis=(0, 1))
    return {"mm²": position, "degrees²": attitude}


def print_ratios(rows: list[dict], by: str) -> None:
    table = pd.DataFrame(rows).set_index([by, "seed", "manoeuvre"]).sort_index()
    print(table.to_string(float_format="{:.3g}".format))
    logs = np.log(table[["mm²", "degrees²"]])
    ratios = logs.xs("designed", level="manoeuvre") - logs.xs("default", level="manoeuvre")
    print("Designed over default, with the geometric mean:")
    print(np.exp(ratios.groupby(by).agg(["mean", "min", "max"])).round(2))


def compare(seed: int, water: str) -> list[dict]:
    vehicle = draw_hidden(TankSettings(seed=seed)).twin

    def minute(repeat: int, plan=None) -> SimulatedControl:
        twin = plan.twin if plan else cautious(load_twin())
        control = SimulatedControl(twin, vehicle, WATERS[water], [seed, repeat])
        if plan:
            excitation.fly_plan(control, plan, SECONDS)
        else:
            excitation.excite(control, SECONDS, repeat)
        return control

    designed = design(identify(minute(REPEATS).last_minute(), trials=1).twin)
    further, rows = minute(REPEATS + 1), []
    truth = predictions(further.truth, unseen := further.last_minute())
    for name, plan in {"default": None, "designed": designed}.items():
        flights = [minute(repeat, plan) for repeat in range(REPEATS)]
        fits = np.array([identify(each.last_minute(), trials=1).twin.vector for each in flights])
        tilt, speed = np.max([each.peaks for each in flights], axis=0)
        row = {"water": water, "seed": seed, "manoeuvre": name, "tilt": tilt, "speed": speed}
        rows.append(row | mean_square(predictions(fits, unseen) - truth))
    return rows


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or [
        31,
        32,
        33,
        34,
    ]  # The design was tuned on others.
    print_ratios(
        [row for water in WATERS for seed in seeds for row in compare(seed, water)], "water"
    )
