import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import load_tank
from reeftwin.datasets import import_run
from reeftwin.identification import gap, identify
from reeftwin.twin import load_twin
from reeftwin.twin.coasting import coasting_of
from reeftwin.twin.measured_scene import MeasuredScene
from reeftwin.twin.parameters import NAMES
from tests.identification.support import noisy
from tests.support import POSE, rotations, run_of, simulated_log

HIDDEN = load_twin().with_parameters(
    added_mass=(9, 12, 15),
    quadratic_drag=(70, 120, 140),
    quadratic_spin_drag=(1.5, 1.0, 0.9),
    munk=0.3,
    net_buoyancy=2.0,
    buoyancy_centre=(0.002, 0, 0.02),
    thrust_delay=0.11,
    marker_offset=(0.05, 0, 0.15),
)


@pytest.fixture(scope="module")
def log():
    log = simulated_log(HIDDEN, 60, effort=1)
    log[POSE[:3]] += np.random.default_rng(0).normal(0, 0.001, (len(log), 3))
    return log


@pytest.fixture(scope="module")
def unseen():
    return run_of(simulated_log(HIDDEN, 30, seed=1, effort=1), name="unseen")


def test_a_hidden_vehicle_is_recovered_from_poses_and_sticks(log, unseen, tmp_path):
    run = run_of(log, ("pose", "sticks"), simulated=True)
    result = identify(run, tmp_path / "ours.json", validate=unseen, seed=3, trials=2)
    before, after = result.gaps["validation"]
    assert after.position_mm < 8 < 100 < before.position_mm
    assert after.attitude_deg < 1.5 < 10 < before.attitude_deg

    saved = load_twin(tmp_path / "ours.json")
    assert saved == result.twin
    assert (saved.name, saved.simulated, saved.made_by.seed) == ("ours", True, 3)
    assert saved.made_by.inputs["dive"] == run.digest
    assert saved.parameters["mass"] == HIDDEN.parameters["mass"]
    for name, tolerance in {
        "added_mass": {"rel": 0.25},
        "quadratic_drag": {"rel": 0.25},
        "net_buoyancy": {"abs": 0.4},
        "buoyancy_centre": {"abs": 0.004},
        "thrust_delay": {"abs": 0.03},
        "marker_offset": {"abs": 0.02},
    }.items():
        assert saved.parameters[name] == pytest.approx(HIDDEN.parameters[name], **tolerance), name


def test_attitude_jumps_and_a_position_step_do_not_spoil_a_fit(log, unseen):
    spoilt = log.copy()
    flipped = log["time"].between(19.8, 21.3) | log["time"].between(40, 40.6)
    turned = Rotation.from_euler("x", 160, degrees=True) * rotations(log.loc[flipped, POSE[3:]])
    spoilt.loc[flipped, POSE[3:]] = turned.as_quat(scalar_first=True)
    spoilt.loc[log["time"] > 50, "y"] += 1.5
    after = gap(identify(run_of(spoilt), trials=2).twin, unseen)
    assert after.position_mm < 8
    assert after.attitude_deg < 1.5


def test_a_seed_repeats_a_fit_and_validation_runs_take_no_part(log):
    run = run_of(log.iloc[:120])
    stranger = run_of(simulated_log(load_twin("wu"), voltage=12), ("pose", "pwm", "battery"), "wu")
    alone = identify(run, seed=5, trials=3)
    validated = identify(run, validate=stranger, seed=5, trials=3)
    assert validated.twin == alone.twin
    assert list(validated.gaps) == ["fit", "validation"]


def test_runs_with_and_without_voltage_are_fitted_as_they_are_then_predicted():
    logs = [simulated_log(HIDDEN, 20, seed=seed, voltage=13) for seed in (0, 1)]
    logged = run_of(logs[0], ("pose", "velocity", "pwm", "battery"), "logged")
    result = identify([logged, run_of(logs[1], name="unlogged")], trials=1)
    assert result.twin.parameters["voltage"] == 13
    for run in result.summary()["fit"]["after"]["runs"].values():
        assert run["position_mm"]["median"] < 5


def test_a_run_cannot_both_fit_and_validate(log):
    with pytest.raises(ReeftwinError, match="copy: holds the same samples as dive"):
        identify(run_of(log), validate=run_of(log, name="copy"))


def test_a_parameter_pressed_against_its_bound_is_named(log):
    early = run_of(log)
    early.streams["pwm"]["time"] += 0.3  # So that the vehicle moves before its commands.
    result = identify(early, trials=1)
    assert "thrust_delay" in result.summary()["at_bounds"]
    assert result.parameter_table().loc["thrust_delay", ""] == "at a bound"
    assert "added_mass.sway" not in result.at_bounds


def test_continuing_from_a_twin_keeps_what_a_new_run_cannot_show(log):
    earlier = identify(run_of(log), trials=1).twin
    coasting = simulated_log(HIDDEN, 12, seed=4, effort=np.array([1, 0, 0, 0, 0, 0]))
    coasting[POSE[:3]] += np.random.default_rng(1).normal(0, 0.001, (len(coasting), 3))
    run = run_of(coasting, name="surge only")
    name = "quadratic_spin_drag.yaw"
    alone, continued = (identify(run, start=start, trials=1).twin for start in (None, earlier))
    assert name in alone.ensemble.undetermined
    assert name not in continued.ensemble.undetermined
    low, high = continued.ensemble.intervals[name]
    assert low < HIDDEN.parameters["quadratic_spin_drag"][2] < high < 2 * low
    assert continued.history.remembered
    assert continued.fitted_on == (*earlier.fitted_on, run.digest)


def test_fitting_a_run_again_does_not_count_it_twice(log):
    def width(twin):
        return np.ptp(twin.ensemble.intervals["horizontal_gain"])

    first = identify(run_of(log), trials=1).twin
    again = identify(run_of(log), start=first, trials=1).twin
    assert width(again) > 0.9 * width(first)


def test_real_motion_capture_meets_its_target(real_data, examples, tmp_path):
    runs = {
        path.stem: import_run(path, tmp_path / path.stem, map=examples / "kth.toml")
        for path in sorted((real_data / "kth").glob("run-*.csv"))
    }
    validation = runs.pop("run-114603")
    _, after = identify(runs.values(), validate=validation, trials=1).gaps["validation"]
    assert after.position_mm <= 55
    assert after.attitude_deg <= 14


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"net_buoyancy": -2.0}, "net_buoyancy"),
        ({"motor_gain": (1, 1, 0.3, *[1] * 5)}, "motor_gain.3"),
    ],
)
def test_an_earlier_twin_does_not_overrule_a_vehicle_that_has_changed(log, change, named):
    earlier, changed = identify(run_of(noisy(log)), trials=1).twin, HIDDEN.with_parameters(**change)
    run = run_of(noisy(simulated_log(changed, 30, seed=2, effort=1)), name="later")
    result = identify(run, start=earlier, trials=1)
    assert named in result.summary()["changed"] and not result.twin.history.remembered
    low, high = result.twin.ensemble.intervals[named]
    assert low < changed.vector[NAMES.index(named)] < high
    assert ("Check motor 3: it gives 30%" in result.findings()[0]) == ("motor" in named)
    assert "seems to have changed" in " ".join(result.findings())


def test_the_fence_does_not_trust_drag_that_the_runs_never_showed():
    log = simulated_log(HIDDEN, 30, effort=np.array([0, 0, 1, 0, 0, 1]))
    twin = identify(run_of(noisy(log)), trials=1).twin
    truth = HIDDEN.model_copy(update={"made_by": twin.made_by})
    assert coasting_of(twin)[0].distance(0.4) > coasting_of(truth)[0].distance(0.4)


def test_a_standard_frame_has_no_motors_seven_and_eight(log):
    intervals = identify(run_of(log.iloc[:100], frame="standard"), trials=1).summary()["intervals"]
    assert "motor_gain.6" in intervals and "motor_gain.7" not in intervals


def test_continuing_keeps_the_earlier_tank(log):
    tank = load_tank(None).model_copy(update={"x": (-50, 50)})
    earlier = HIDDEN.model_copy(update={"scene": MeasuredScene(described=tank)})
    run = run_of(log.iloc[:100])
    run.streams["depth"] = log[["time"]].iloc[:100].assign(depth=20 - log["z"])
    assert identify(run, start=earlier, trials=1).twin.scene.described == tank
