"""Time to reach the same loss: the fit's solver beside `mujoco.sysid`, on a model that both have.

    python benchmarks/fit_sysid.py [--seconds SECONDS] [--seed SEED] [--iterations N]

The vehicle has the same added mass along every axis, and thrusters that answer at once. Plain
MuJoCo flies a hidden one at a tenth of the time step that both fits use. The loss is neither
side's own: it is that fine simulation's RMS error on a second dive, in units of the poses' noise.
"""

import argparse
import copy
import io
import time
from contextlib import redirect_stdout
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import pandas as pd
from fit_speed import Progress, as_ratio, as_time, solved
from mujoco import rollout, sysid
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.files import Provenance
from reeftwin.core.mixer import HORIZONTAL_MOTORS, mix
from reeftwin.core.workers import core_count
from reeftwin.datasets import check
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.identification import Known, identify
from reeftwin.identification.blocks import LOGGED_START, cut_blocks
from reeftwin.identification.fit import Problem
from reeftwin.identification.unknowns import UNDISTURBED, Unknowns
from reeftwin.twin import load_twin
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.export.markup import add, document
from reeftwin.twin.export.quantities import drags, thrusters
from reeftwin.twin.hydrodynamics import GRAVITY
from reeftwin.twin.parameters import (
    LOWER,
    NAMES,
    UPPER,
    as_records,
    elements_of,
    randomise,
    standardise,
)
from reeftwin.twin.sensors import Noise
from reeftwin.twin.thrusters import installed_thrust

# No drag starts at its bound of zero, where `mujoco.sysid` warns that it may stall.
START = load_twin().with_parameters(
    added_mass=(10, 10, 10),
    linear_drag=(13.7, 10, 33),
    linear_spin_drag=(0.5, 0.8, 0.5),
    buoyancy_centre=(0, 0, 0.02),
    thrust_delay=0,
    thrust_lag=0,
)
FITTED = (
    "added_inertia",
    "linear_drag",
    "quadratic_drag",
    "linear_spin_drag",
    "quadratic_spin_drag",
    "net_buoyancy",
    "buoyancy_centre",
    "horizontal_gain",
    "vertical_gain",
)
FREE = elements_of(*FITTED)
KNOWN = Known(fixed={name: value for name, value in START.parameters.items() if name not in FITTED})

FINER = 10
NOISE = Noise()
PUSH_STEPS = 40
PUSH_SIZES = (0.45, 0.45, 0.45, 0.15, 0.2, 0.25)
CHECK_STEPS = np.rint(np.array(LOGGED_START.check_times) / TIME_STEP).astype(int)
SPECK = 1e-6  # The mass of the body that carries the buoyancy.
FASTEST = 10.0  # In m/s or rad/s. The drag is exact up to here.


@cache
def skeleton():
    """As in an exported twin, less all that this vehicle lacks, so that MuJoCo steps it fast."""
    vehicle = START.record
    mass = vehicle["mass"] + vehicle["added_mass"][0]
    root = Element("mujoco")
    option = add(root, "option", integrator="implicitfast", gravity=(0, 0, -GRAVITY))
    add(option, "flag", constraint="disable", contact="disable")
    add(root, "size", memory="64K")
    hull = add(add(root, "worldbody"), "body", name="hull", gravcomp=1 - vehicle["mass"] / mass)
    add(hull, "freejoint", name="pose")
    add(hull, "inertial", pos=(0, 0, 0), mass=mass, diaginertia=vehicle["inertia"])
    add(hull, "site", name="centre")
    centre = add(hull, "body", name="buoyancy", pos=vehicle["buoyancy_centre"], gravcomp=1)
    add(centre, "inertial", pos=(0, 0, 0), mass=SPECK, diaginertia=np.full(3, SPECK**2))
    actuators, sensors = add(root, "actuator"), add(root, "sensor")
    for name, position, direction, _ in thrusters(START):
        gear = (*direction, *np.cross(position, direction))
        add(actuators, "general", name=name, site="centre", gear=gear)
    for name, axis, *_ in drags(START):
        add(
            actuators,
            "general",
            name=name,
            site="centre",
            gear=axis,
            lengthrange=(-1, 1),
            gaintype="muscle",
            gainprm=(0, 2, 1, 1, 0.5, 1.5, FASTEST, 1, 2),
            biastype="affine",
        )
    for kind in ("framepos", "framequat"):
        add(sensors, kind, name=kind, objtype="site", objname="centre")
    spec = mujoco.MjSpec.from_string(document(root))
    return spec, spec.compile()


def model_with(values, step=TIME_STEP):
    """Editing a copy is faster than compiling, and allows any inertia within the bounds."""
    vector, model = START.vector, copy.copy(skeleton()[1])
    vector[FREE] = values
    vehicle = as_records(vector)
    model.opt.timestep = step
    model.body("hull").inertia = vehicle["inertia"] + vehicle["added_inertia"]
    model.body("buoyancy").pos = vehicle["buoyancy_centre"]
    model.body_gravcomp[-1] = 1 + (vehicle["mass"] + vehicle["net_buoyancy"] / GRAVITY) / SPECK
    model.actuator_gainprm[:HORIZONTAL_MOTORS, 0] = vehicle["horizontal_gain"]
    model.actuator_gainprm[HORIZONTAL_MOTORS:MOTORS, 0] = vehicle["vertical_gain"]
    linear = np.append(vehicle["linear_drag"], vehicle["linear_spin_drag"])
    peak = np.append(vehicle["quadratic_drag"], vehicle["quadratic_spin_drag"]) * FASTEST**2
    model.actuator_gainprm[MOTORS:, 2] = peak
    model.actuator_biasprm[MOTORS:, 0] = -peak
    model.actuator_biasprm[MOTORS:, 2] = -2 * peak / FASTEST - linear
    return model


def controls_for(pwm):
    """Free T200s' thrusts, and then what holds the drag on."""
    drag = np.full((*pwm.shape[:-1], 6), -1.0)
    return np.concatenate([installed_thrust(START.vector, pwm), drag], axis=-1)


def simulated(values, starts, controls, finer=FINER):
    """The time, pose and motion after each of the fits' steps."""
    model = model_with(values, TIME_STEP / finer)
    threads = [mujoco.MjData(model) for _ in range(core_count())]
    states, _ = rollout.rollout(model, threads, starts, controls.repeat(finer, axis=-2))
    return states[:, finer - 1 :: finer]


def dive(values, seconds, rng):
    """Random pushes on the sticks, logged with noisy poses and velocities."""
    steps = round(seconds / TIME_STEP)
    pushes = rng.uniform(-1, 1, (steps // PUSH_STEPS + 1, 6)) * PUSH_SIZES
    pwm = mix(pushes.repeat(PUSH_STEPS, axis=0)[:steps], START.frame)
    rest = sysid.create_initial_state(skeleton()[1], skeleton()[1].qpos0)
    states = np.vstack([rest, simulated(values, rest, controls_for(pwm))[0, :-1]])
    _, position, quaternion, velocity, rate = np.split(states, [1, 4, 8, 11], axis=1)
    attitude = Rotation.from_quat(quaternion, scalar_first=True)

    def noise(deviation):
        return rng.normal(0, deviation, (steps, 3))

    seen = (attitude * Rotation.from_rotvec(noise(NOISE.attitude))).as_quat(scalar_first=True)
    logged = {
        "pose": (position + noise(NOISE.position), seen),
        "velocity": (
            attitude.apply(velocity, inverse=True) + noise(NOISE.velocity),
            rate + noise(NOISE.gyro),
        ),
        "pwm": (pwm,),
    }
    times = TIME_STEP * np.arange(steps)
    streams = {
        stream: pd.DataFrame(np.column_stack([times, *parts]), columns=["time", *COLUMNS[stream]])
        for stream, parts in logged.items()
    }
    return Run("dive", RunInfo(made_by=Provenance(command="benchmark"), simulated=True), streams)


class Windows(NamedTuple):
    """The windows of some blocks, in MuJoCo's terms."""

    starts: np.ndarray
    controls: np.ndarray
    poses: np.ndarray
    """(window, check, 7), with NaN in spare places."""

    @classmethod
    def of(cls, blocks):
        shots = [block.shots for block in blocks]
        starts = np.vstack([np.hstack([each.start_pose, each.start_motion]) for each in shots])
        pwm = np.concatenate([each.pwm[:, -each.steps :][:, : CHECK_STEPS[-1]] for each in shots])
        poses = np.concatenate([each.check_poses for each in shots])
        return cls(np.insert(starts, 0, 0.0, axis=1), controls_for(pwm), poses)


def pose_errors(states, poses):
    """In units of the noise. Twice the difference of two quaternions is as long as their angle."""
    units = np.repeat([NOISE.position, NOISE.attitude / 2], [3, 4])
    return np.nan_to_num(states[..., CHECK_STEPS - 1, 1:8] - poses) / units


def mujoco_loss(values, windows, finer=FINER):
    errors = pose_errors(simulated(values, windows.starts, windows.controls, finer), windows.poses)
    return np.sqrt((errors**2).sum() / (6 * np.isfinite(windows.poses[..., 0]).sum()))


def kernel_loss(values, blocks):
    """The same measure, of the solver's own predictions."""
    problem, vector = problem_on(blocks), START.vector
    vector[FREE] = values
    point = problem.unknowns.centre.copy()
    point[: len(vector)] = standardise(vector)
    sizes = np.concatenate(list(problem.evaluated_at(point).sizes.values()))
    return np.sqrt(np.nanmean((sizes / (NOISE.position, NOISE.attitude)) ** 2) / 3)


def sysid_fit(windows, batched, optimizer, iterations):
    """The times and values of its improvements, and the time at which it stopped."""
    spec, model = skeleton()
    parameters = sysid.ParameterDict()
    parameters.add(sysid.Parameter("vehicle", START.vector[FREE], LOWER[FREE], UPPER[FREE]))
    # It never applies the last control of a sequence.
    controls = np.concatenate([windows.controls, windows.controls[:, -1:]], axis=1)
    times = TIME_STEP * np.arange(controls.shape[1])
    sequences = sysid.ModelSequences(
        "dive",
        spec,
        list(map(str, range(len(controls)))),
        list(windows.starts),
        [sysid.TimeSeries(times, each) for each in controls],
        [sysid.TimeSeries.from_names(times[CHECK_STEPS], each, model) for each in windows.poses],
    )

    def build_model(parameters, spec=None):
        return model_with(parameters.as_vector())

    def weighted_by_noise(parameters, predicted, measured, model, return_all, state):
        """Its default divides by each signal's size, which for a position is arbitrary."""
        return pose_errors(state, measured.data), measured, measured  # Only its report reads these.

    settings = {
        "build_model": build_model,
        "modify_residual": weighted_by_noise,
        "n_threads": core_count(),
        "resample_true": False,
    }
    by_window = sysid.build_residual_fn(models_sequences=[sequences], **settings)

    def at_once(x, parameters):
        rollouts = sequences.measured_rollout
        return [sysid.model_residual(x, parameters, traj_measured=rollouts, **settings)[0]], [], []

    residual, visits = at_once if batched else by_window, []

    def watched(x, parameters):
        result = residual(x, parameters)
        if x.size == parameters.size:  # Not the columns of a Jacobian.
            cost = (np.concatenate(result[0]) ** 2).sum()
            if not visits or cost < visits[-1][0]:
                visits.append((cost, time.perf_counter(), x.flatten()))
        return result

    residual(parameters.as_vector(), parameters)  # A warm-up, as the solver has.
    began = time.perf_counter()
    with redirect_stdout(io.StringIO()):  # `verbose` doesn't reach the optimizer.
        sysid.optimize(
            parameters, watched, optimizer, verbose=False, max_iters=iterations, x_scale="jac"
        )
    stopped = time.perf_counter() - began
    _, seconds, values = map(np.array, zip(*visits, strict=True))
    return seconds - began, values, stopped


def problem_on(blocks):
    unknowns = Unknowns(KNOWN.applied_to(START), 1, velocity_logged=True)
    return Problem.of(UNDISTURBED, unknowns, blocks)


def solver_fit(blocks):
    problem = problem_on(blocks)
    assert np.array_equal(np.flatnonzero(problem.free), np.flatnonzero(FREE))
    solved(problem)  # Compiles the kernel.
    _, seconds, points = solved(problem)
    return seconds, problem.unknowns.vehicles(points)[:, FREE], seconds[-1]


def identify_fit(run):
    """It also fits a tether, and measures the gaps and the uncertainty."""
    for _ in range(2):  # The first compiles the kernels.
        began = time.perf_counter()
        twin = identify(run, start=START, known=KNOWN, trials=1).twin
        seconds = time.perf_counter() - began
    return np.array([seconds]), twin.vector[None, FREE], seconds


def print_race(ours, theirs, stopped):
    fits = ours | theirs
    ends = ours["solver"].losses[-1], min(each.losses[-1] for each in theirs.values())
    levels = {f"to {loss:.3f}": loss for loss in (2 * max(ends), 1.1 * max(ends), max(ends))}
    levels[f"to {min(ends):.3f}"] = min(ends)
    table = {
        name: [*map(as_time, map(fit.time_to, levels.values())), as_time(stopped[name])]
        for name, fit in fits.items()
    }
    given = min(stopped[name] for name in theirs)
    for name, fit in ours.items():
        ratios = [
            as_ratio(fit.time_to(loss), min(each.time_to(loss) for each in theirs.values()), given)
            for loss in levels.values()
        ]
        table[f"{name} / fastest sysid"] = [*ratios, f"{stopped[name] / given:.2g}"]
    print(pd.DataFrame(table, index=[*levels, "stopped"]).T.to_string())
    if ours["solver"].losses.min() > ends[1]:
        print(f"The solver never reached sysid's {ends[1]:.3f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60, help="the length of each dive")
    parser.add_argument("--seed", type=int, default=0, help="of the hidden vehicle and its dives")
    parser.add_argument("--iterations", type=int, default=200, help="at most, for mujoco.sysid")
    options = parser.parse_args()

    rng = np.random.default_rng(options.seed)
    hidden = randomise(START.vector, 0.7, 1, rng)[0, FREE]
    runs = [dive(hidden, options.seconds, rng) for _ in range(2)]
    blocks, unseen_blocks = (cut_blocks([run], [check(run).left_out]) for run in runs)
    windows, unseen = Windows.of(blocks), Windows.of(unseen_blocks)
    print(
        f"{FREE.sum()} unknowns, {len(windows.starts)} windows, {core_count()} threads", flush=True
    )
    with threadpool_limits(1):
        ours = {"solver": solver_fit(blocks), "identify": identify_fit(runs[0])}
        theirs = {
            "sysid": sysid_fit(windows, False, "mujoco", options.iterations),
            "sysid, one batch": sysid_fit(windows, True, "mujoco", options.iterations),
            "sysid, SciPy": sysid_fit(windows, True, "scipy_parallel_fd", options.iterations),
        }

    def judged(fits):
        return {
            name: Progress(seconds, np.array([mujoco_loss(each, unseen) for each in values]))
            for name, (seconds, values, _) in fits.items()
        }

    fits = ours | theirs
    found = {name: values[-1] for name, (_, values, _) in fits.items()}
    table = pd.DataFrame(
        {"start": START.vector[FREE], "hidden": hidden, **found}, np.array(NAMES)[FREE]
    )
    # A fit makes up for its own integrator's error, which the common loss then counts against it.
    table.loc["loss"] = table.apply(mujoco_loss, windows=unseen)
    fitted = table[:-1]
    table.loc["loss by the solver's steps"] = fitted.apply(kernel_loss, blocks=unseen_blocks)
    table.loc["loss by sysid's steps"] = fitted.apply(mujoco_loss, windows=unseen, finer=1)
    print(table.to_string(float_format="{:.3g}".format), end="\n\n")
    print_race(judged(ours), judged(theirs), {name: fit[-1] for name, fit in fits.items()})


if __name__ == "__main__":
    main()
