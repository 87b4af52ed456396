import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from reeftwin.core.errors import ReeftwinError
from reeftwin.identification import Known, gap, identify
from reeftwin.identification.intervals import median_interval
from reeftwin.twin import load_twin
from reeftwin.twin.thrusters import bollard_thrust
from tests.support import run_of, simulated_log

TRUTH = load_twin("wu").with_parameters(mass=15.0, net_buoyancy=2.0)


@pytest.fixture(scope="module")
def dive():
    log = simulated_log(TRUTH, seconds=20)
    log[["x", "y", "z"]] += np.random.default_rng(0).normal(0, 0.002, (len(log), 3))
    return run_of(log)


def fitted(dive, **known):
    return identify(dive, start="wu", known=Known(**known), trials=1)


def test_a_fixed_value_stays_even_where_the_runs_disagree(dive):
    result = fitted(dive, fixed={"mass": 15.0, "net_buoyancy": 0.5})
    assert (result.twin.parameters["mass"], result.twin.parameters["net_buoyancy"]) == (15, 0.5)
    assert result.parameter_table().loc["net_buoyancy", ""] == "fixed"


def test_a_prior_holds_as_firmly_as_its_deviation_says(dive):
    def buoyancy(deviation):
        priors = {"net_buoyancy": {"value": 0.5, "deviation": deviation}}
        return fitted(dive, fixed={"mass": 15.0}, priors=priors).twin.parameters["net_buoyancy"]

    assert buoyancy(0.001) == pytest.approx(0.5, abs=0.01)
    assert buoyancy(3.0) == pytest.approx(2.0, abs=0.3)


def test_a_thrust_stand_gives_back_the_curve_that_made_it():
    curve = {"reverse_ratio": 0.9, "curve_linearity": 0.2, "dead_band": 40.0}
    thruster = load_twin().with_parameters(**curve).record
    pwm = np.arange(1100.0, 1901, 25)
    newtons = [0.8 * bollard_thrust(thruster, each, 14.0) for each in pwm]
    stand = {"voltage": 14, "pwm": pwm.tolist(), "newtons": newtons}

    prior = Known(thrust_stand=stand).applied_to(load_twin())

    for name, value in (curve | {"horizontal_gain": 0.8, "vertical_gain": 0.8}).items():
        assert prior.twin.parameters[name] == pytest.approx(value, rel=1e-3)
    assert prior.free.sum() == Known().applied_to(load_twin()).free.sum() - len(curve)


def test_the_maker_s_own_measurements_give_a_t200(real_data):
    table = pd.read_csv(real_data / "t200" / "t200.csv").query("nominal_voltage_v == 14")
    stand = {"voltage": 14, "pwm": table.pwm_us.tolist(), "newtons": list(table.force_kgf * 9.81)}
    found = Known(thrust_stand=stand).applied_to(load_twin()).twin.parameters
    assert found["horizontal_gain"] == pytest.approx(1, abs=0.05)
    assert found["reverse_ratio"] == pytest.approx(3.517 / 4.527, abs=0.02)


def test_the_example_applies(examples):
    prior = Known.from_toml(examples / "known.toml").applied_to(load_twin())
    assert (prior.twin.parameters["mass"], prior.twin.parameters["net_buoyancy"]) == (14.2, 1.5)


STAND = "[thrust_stand]\nvoltage = 16\npwm = [1100, 1200, 1300, 1700, 1800, 1900]\nnewtons = "


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[fixed]\nmas = 14", "the nearest is 'mass'"),
        ("[fixed]\nmass = 14200", "outside 1 to 100 kg"),
        ("mass = 14", "mass: unknown key"),
        ("[fixed]\nmass = 14\n[priors]\nmass = { value = 14, deviation = 1 }", "both fixed"),
        (STAND + "[-4.1, -2.6, -1.4, 1.8, 3.4, 5.2]", "newtons, not kgf"),
        (STAND + "[40, 26, 14, 18, 34, 52]", "negative"),
        (STAND + "[1, 2]", "differ in length"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(dive, tmp_path, text, cause):
    (tmp_path / "known.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ReeftwinError, match=rf"known\.toml: .*{cause}"):
        identify(dive, tmp_path / "twin.json", known=tmp_path / "known.toml")
    assert not (tmp_path / "twin.json").exists()


def test_a_run_that_was_fitted_is_marked_under_any_name_and_through_a_later_twin(dive):
    other, unseen = (run_of(simulated_log(TRUTH, seed=seed), name=f"{seed}") for seed in (1, 2))
    later = identify(other, start=fitted(dive).twin, trials=1).twin

    result = gap(later, [dataclasses.replace(dive, name="renamed"), other, unseen])

    marks = {name: run["fitted"] for name, run in result.summary()["runs"].items()}
    assert marks == {"renamed": True, "1": True, "2": False}
    assert "fitted to renamed, 1," in result.description()


def test_the_median_s_interval_holds_the_truth_when_errors_are_correlated():
    noise = np.random.default_rng(0).standard_normal((120, 300))
    # Log-normal with a median of 1.
    intervals = [median_interval(errors) for errors in np.exp(lfilter([1], [1, -0.6], noise))]
    assert 0.88 <= np.mean([low < 1 < high for low, high in intervals]) <= 0.99
    assert median_interval(np.ones(5)) is None


@pytest.mark.parametrize("other", ["gripper", None])
def test_two_configurations_are_mixed_only_when_asked(other):
    runs = [
        run_of(simulated_log(TRUTH, seconds=10, seed=seed), name=f"dive{seed}", configuration=name)
        for seed, name in enumerate(["ballast", other])
    ]
    for fitting, validation in ((runs, ()), (runs[0], runs[1])):
        with pytest.raises(
            ReeftwinError, match=r"dive1: .*dive0 is 'ballast'.*--mix-configurations"
        ):
            identify(fitting, validate=validation)

    first = identify(runs[0], start=TRUTH, trials=1).twin
    assert first.configuration == "ballast"
    assert identify(runs, start=first, mix_configurations=True, trials=1).twin.configuration is None
