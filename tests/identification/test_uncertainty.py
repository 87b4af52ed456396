import numpy as np
import pytest
from scipy.signal import lfilter

from reeftwin.identification import Known, gap, identify
from reeftwin.identification.uncertainty import calibrated, spread_of
from reeftwin.twin import load_twin
from reeftwin.twin.parameters import LOWER, NAMES, UPPER, elements_of
from tests.identification.support import POSES_ONLY, VEHICLE, noisy, problem_of
from tests.support import POSE, run_of, simulated_log


@pytest.fixture(scope="module")
def fitted():
    return identify(run_of(noisy(simulated_log(VEHICLE, 60, effort=1)), POSES_ONLY), trials=1)


def test_intervals_match_the_scatter_of_repeated_fits_under_wandering_noise():
    log, rng = simulated_log(VEHICLE, 90, effort=1), np.random.default_rng(0)
    free = ("quadratic_drag", "added_mass", "net_buoyancy")
    fixed = {name: value for name, value in VEHICLE.parameters.items() if name not in free}
    points, deviations, held = [], [], []
    for seed in range(20):
        seen = noisy(log, seed, metres=0.0005)
        seen[POSE[:3]] += lfilter([0.002], [1, -0.97], rng.standard_normal((len(log), 3)), axis=0)
        problem = problem_of([run_of(seen, POSES_ONLY)], VEHICLE, fixed=fixed)
        estimate = problem.solve(problem.start_at(problem.unknowns.centre), 4)
        spread = spread_of(
            problem := calibrated(problem, estimate), estimate := problem.solve(estimate, 4)
        )
        low, high = spread.intervals(estimate.point).T
        held.append(((low <= VEHICLE.vector) & (VEHICLE.vector <= high))[elements_of(*free)])
        points.append(estimate.point[problem.free])
        deviations.append(spread.deviations[elements_of(*free)])
        # Taking each pose for independent would claim 10 a second, or more with the overlap.
        assert problem.worth < 5
    assert np.median(np.mean(deviations, axis=0) / np.std(points, axis=0)) == pytest.approx(
        1.1, abs=0.3
    )
    assert np.mean(held) > 0.88


def test_what_motion_cannot_show_stays_at_its_prior_and_is_named(fitted):
    assert {"inertia.roll", "inertia.pitch", "inertia.yaw"} <= set(fitted.summary()["undetermined"])
    for name in fitted.undetermined:
        assert fitted.twin.vector[NAMES.index(name)] == load_twin().vector[NAMES.index(name)]
    assert not {"net_buoyancy", "quadratic_drag.surge", "thrust_delay"} & set(fitted.undetermined)


def test_every_member_predicts_about_as_well_as_the_twin(fitted):
    """They differ by tens of percent in mass, drag and thrust, but only together."""
    twin, unseen = fitted.twin, run_of(simulated_log(VEHICLE, 20, seed=1, effort=1))
    assert twin.members[:, NAMES.index("horizontal_gain")].std() > 0.04
    assert np.all((twin.members >= LOWER) & (twin.members <= UPPER))
    gaps = [gap(twin.with_vector(member), unseen).position_mm for member in twin.members[:12]]
    assert max(gaps) < 6


def test_the_members_span_the_intervals(fitted):
    twin = fitted.twin
    low, high = np.transpose(list(twin.ensemble.intervals.values()))
    members = twin.members[:, [NAMES.index(name) for name in twin.ensemble.intervals]]
    assert 0.9 < np.mean((low <= members) & (members <= high)) < 0.995


def test_with_everything_fixed_there_is_no_ensemble():
    run = run_of(simulated_log(VEHICLE, 10))
    twin = identify(run, known=Known(fixed=VEHICLE.parameters), trials=2).twin
    assert (twin.parameters, twin.ensemble) == (VEHICLE.parameters, None)


@pytest.mark.parametrize("streams", [POSES_ONLY, ("pose", "velocity", "pwm")])
def test_a_run_of_one_window_leaves_most_unknown(streams):
    result = identify(run_of(noisy(simulated_log(VEHICLE, 4.2)), streams), trials=2)
    ensemble = result.twin.ensemble
    assert len(ensemble.undetermined) + len(ensemble.weakly_determined) > 20
