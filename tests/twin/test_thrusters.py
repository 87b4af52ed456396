import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.twin import load_twin
from reeftwin.twin.simulation import Simulation
from reeftwin.twin.thrusters import MOUNTS, bollard_thrust, output_for, thrust_wrench

KGF = 9.80665
T200 = load_twin().record
STILL = (0.0, 0.0, 0.0)


def wrench(twin, thrusts, flow=STILL, rate=STILL):
    thrusts = np.array(thrusts, dtype=float)
    return np.hstack(thrust_wrench(twin.record, MOUNTS["heavy"], thrusts, flow, rate))


def test_dead_band_and_full_thrust_match_the_data_sheet():
    thrust = {pwm: bollard_thrust(T200, float(pwm), 16.0) for pwm in range(1100, 1901)}
    assert [pwm for pwm in thrust if thrust[pwm] == 0] == list(range(1472, 1529))
    assert (thrust[1100], thrust[1900]) == pytest.approx((-4.07 * KGF, 5.25 * KGF), rel=0.005)
    assert np.all(np.diff(list(thrust.values())) >= 0)
    assert bollard_thrust(T200, 1900.0, 12.0) == pytest.approx(3.71 * KGF, rel=0.03)


@pytest.mark.parametrize("voltage", [12, 14, 16])
def test_the_curve_follows_blue_robotics_measurements(real_data, voltage):
    table = pd.read_csv(real_data / "t200" / "t200.csv")
    table = table[table.nominal_voltage_v == voltage]
    predicted = [bollard_thrust(T200, float(pwm), float(voltage)) for pwm in table.pwm_us]
    error = predicted - table.force_kgf * KGF
    assert np.sqrt(np.mean(error**2)) < 0.8
    assert error.abs().max() < 2


@given(st.floats(-20, 25), st.floats(12, 20), st.floats(0, 1.5))
def test_the_inverse_gives_the_thrust_that_was_asked_for(thrust, voltage, linearity):
    vehicle = load_twin().with_parameters(curve_linearity=linearity).record
    pwm = 1500 + 400 * output_for(vehicle, thrust, voltage)
    assert bollard_thrust(vehicle, pwm, voltage) == pytest.approx(thrust, abs=1e-6)


@pytest.mark.parametrize(("delay", "lag"), [(0, 0), (0.03, 0.08), (0.1, 0), (0.4, 0.3)])
def test_a_step_arrives_after_the_delay_and_is_late_by_delay_plus_lag(neutral, delay, lag):
    twin = neutral.with_parameters(thrust_delay=delay, thrust_lag=lag)
    simulation, response = Simulation(twin), []
    simulation.voltage[:] = 14
    for _ in range(200):
        simulation.warm(np.full((1, 1, 8), 1800.0))
        response.append(simulation.thrusts[0, 0, 0] / bollard_thrust(T200, 1800.0, 14.0))
    assert np.flatnonzero(response)[0] == int(delay / 0.02)
    assert 0.02 * np.sum(1 - np.array(response)) == pytest.approx(delay + lag, abs=0.004)


def test_each_motor_pushes_where_ardusub_draws_it(neutral):
    # Forward-right-down, as published.
    corners = np.array([(1, 1, 1), (1, -1, 1), (-1, 1, 1), (-1, -1, 1)])
    places = np.vstack([corners * (0.156, 0.111, 0.085), corners * (0.12, 0.218, 0)])
    horizontal = np.array([(-1, 1, 0), (-1, -1, 0), (1, 1, 0), (1, -1, 0)]) / np.sqrt(2)
    pushes = np.vstack([0.8 * horizontal, [(0, 0, 0.6)] * 4]) * (1, -1, -1)
    offset = (0.01, 0.02, 0.05)
    twin = neutral.with_parameters(horizontal_gain=0.8, vertical_gain=0.6, thruster_offset=offset)
    expected = np.hstack([pushes, np.cross(places * (1, -1, -1) + offset, pushes)])
    assert np.array([wrench(twin, motor) for motor in np.eye(8)]) == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_thrust_falls_with_inflow_and_rises_against_it(neutral, sign):
    twin = neutral.with_parameters(inflow_loss=0.3)
    full = [0, 0, 0, 0, sign * 51.4, 0, 0, 0]
    for speed in (0.5, -0.5):
        heave = wrench(twin, full, flow=(0.0, 0.0, -sign * speed))[2]
        assert heave == pytest.approx(-sign * 51.4 * (1 - 0.3 * speed))
    assert wrench(twin, full, flow=(1.0, 0.0, 0.0))[2] == pytest.approx(-sign * 51.4)
    # A roll to the right carries the right-hand motor downwards.
    rolling = wrench(twin, full, rate=(sign / 0.218, 0.0, 0.0))
    assert rolling[2] == pytest.approx(-sign * 51.4 * 0.7)
    assert not wrench(twin, np.zeros(8), flow=(1.0, 1.0, 1.0)).any()


def test_thrust_sags_under_the_load_of_other_motors(neutral):
    twin = neutral.with_parameters(load_sag=0.25)
    assert wrench(twin, [0, 0, 0, 0, 51.4, 0, 0, 0])[2] == pytest.approx(-51.4 / 1.25)
    assert wrench(twin, [51.4, -51.4, 0, 0, 51.4, 0, 0, 0])[2] == pytest.approx(-51.4 / 1.75)
