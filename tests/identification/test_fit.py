"""The fit's kernel, its blocks, and the estimation of starting states."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.identification.blocks import LOGGED_START, cut_block, cut_blocks, folds_of
from reeftwin.identification.calibration import _past_kinks
from reeftwin.identification.open_water import Variants, pose_errors
from reeftwin.identification.prediction import twin_prediction
from reeftwin.identification.signals import Signals, world_turn
from reeftwin.identification.uncertainty import calibrated
from reeftwin.identification.windows import cut_windows
from reeftwin.twin import load_twin
from reeftwin.twin.parameters import NAMES, elements_of, randomise
from reeftwin.twin.thrusters import MOUNTS
from tests.identification.support import POSES_ONLY, VEHICLE, noisy, problem_of
from tests.support import run_of, simulated_log

LOG = simulated_log(load_twin("wu"), 40, voltage=14)


def errors_of(vehicles, shots):
    count = len(vehicles)
    variants = Variants(vehicles, np.zeros((count, 5)), np.zeros((count, len(shots.pwm), 12)))
    return pose_errors(variants, MOUNTS["heavy"], shots)


def test_the_fit_and_mujoco_integrate_the_same_motion():
    rng = np.random.default_rng(0)
    twin = VEHICLE.with_parameters(
        inflow_loss=0.3,
        load_sag=0.2,
        thruster_offset=(0, 0.01, 0.03),
        velocity_offset=(0.1, -0.05, 0.02),
        drag_centre=tuple(rng.normal(0, 0.02, 6)),
        thrust_residual=tuple(rng.normal(0, 0.03, 42)),
    )
    signals = Signals(run_of(LOG, ("pose", "velocity", "pwm", "battery")))
    shots = cut_block(signals, 0, LOGGED_START, np.array([[3.0, 15.0]])).shots
    windows = cut_windows(signals, np.arange(3.0, 15, 2), 2.0, checks=4)
    in_mujoco = twin_prediction(twin, windows, None).poses

    (errors,) = errors_of(twin.vector[None], shots)
    assert np.abs(errors).max() > 0.1
    moves = in_mujoco[..., :3] - windows.check_poses[..., :3]
    turns = np.linalg.norm(world_turn(windows.check_poses, in_mujoco), axis=-1)
    np.testing.assert_allclose(errors[:, :, 0], moves, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(errors[:, :, 1], axis=-1), turns, atol=1e-5)


def test_variants_side_by_side_are_as_each_alone():
    """Every parameter differs in one, so none may share its motors' response wrongly."""
    shots = cut_block(Signals(run_of(LOG)), 0, LOGGED_START, np.array([[3.0, 7.0]])).shots
    vehicles = VEHICLE.vector + np.eye(len(NAMES) + 1, len(NAMES), k=-1) * 0.01
    alone = np.concatenate([errors_of(vehicle[None], shots) for vehicle in vehicles])
    np.testing.assert_allclose(errors_of(vehicles, shots), alone, atol=1e-12)


@given(
    st.lists(st.floats(0, 40), max_size=4),
    st.sampled_from([("pose", "velocity", "pwm"), POSES_ONLY]),
)
def test_no_pose_is_in_two_blocks_or_in_an_unusable_span(starts, streams):
    spans = np.array([[start, min(start + 1.5, 40)] for start in starts]).reshape(-1, 2)
    blocks = cut_blocks([run_of(LOG, streams)], [{"jumps": spans}])
    time_of = dict(zip(LOG["x"], LOG["time"], strict=True))
    times = [
        np.array([time_of[x] for x in block.shots.check_poses[..., 0].ravel() if not np.isnan(x)])
        for block in blocks
    ]
    assert all(a.max() <= b.min() for a, b in itertools.pairwise(times))
    every = np.concatenate(times)[:, None]
    assert not ((spans[:, 0] + 1e-5 < every) & (every < spans[:, 1])).any()
    assert sum(block.seconds for block in blocks) > 39 - 5.1 * len(starts)


@pytest.mark.parametrize(("seconds", "whole"), [([40, 30, 30, 20, 20], True), ([40, 8, 8], False)])
def test_folds_are_whole_runs_unless_one_outweighs_the_rest(seconds, whole):
    runs = [run_of(LOG[LOG["time"] <= each]) for each in seconds]
    blocks = cut_blocks(runs, [{}] * len(runs))
    folds = folds_of(blocks)
    assert sorted(map(id, itertools.chain(*folds))) == sorted(map(id, blocks))
    assert (sum(len({block.run for block in fold}) for fold in folds) == len(runs)) == whole


def test_very_noisy_poses_at_10_hz_do_not_bias_drag_or_lag():
    """Starting each window from a noisy state would favour a twin that forgets it quickly."""
    log, ratios = simulated_log(VEHICLE, 120, effort=1), []
    free = ("quadratic_drag", "added_mass", "thrust_lag")
    fixed = {name: value for name, value in VEHICLE.parameters.items() if name not in free}
    for seed in range(4):
        problem = problem_of([run_of(noisy(log, seed, 0.01, 0.02), POSES_ONLY)], fixed=fixed)
        estimate = problem.solve(problem.start_at(problem.unknowns.centre), 15)
        estimate = calibrated(problem, estimate).solve(estimate, 10)
        found = problem.unknowns.vehicles(estimate.point)
        ratios.append(found[elements_of(*free)] / VEHICLE.vector[elements_of(*free)])
    assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.03)


def test_no_vehicle_within_the_bounds_gives_errors_that_are_not_numbers():
    shots = cut_block(Signals(run_of(LOG)), 0, LOGGED_START, np.array([[3.0, 9.0]])).shots
    wild = randomise(VEHICLE.vector, 20, 200, np.random.default_rng(0))
    assert np.isfinite(errors_of(wild, shots)).all()


@pytest.mark.parametrize("start", [0.03, 0.053, 0.087])
def test_a_fit_crosses_the_kink_at_a_whole_step_of_delay(start):
    vehicle = VEHICLE.with_parameters(thrust_delay=0.066, thrust_lag=0.07)
    run = run_of(simulated_log(vehicle, 20, rate=50, jitter=0.05), POSES_ONLY)
    astray = vehicle.with_parameters(thrust_delay=start, thrust_lag=0.136 - start)
    problem = problem_of([run], astray)
    stuck = problem.solve(problem.start_at(problem.unknowns.centre), 10)
    stuck_delay, delay = (
        problem.unknowns.vehicles(each.point)[NAMES.index("thrust_delay")]
        for each in (stuck, _past_kinks(problem, stuck))
    )
    assert abs(stuck_delay - 0.066) > 0.005
    assert delay == pytest.approx(0.066, abs=0.001)
