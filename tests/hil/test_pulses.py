"""Naming a bad motor, from the pulses' response in the twin."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.mixer import mix
from reeftwin.hil.safety import pulses
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.twin.simulation import Simulation

FRAMES = {"heavy": (2, 8), "standard": (1, 6)}


def responses(frame, seed, wirings, ballast=0.0):
    """One for each row of `wirings`, with a delayed link and a noisy gyro."""
    parameters = {"FRAME_CONFIG": FRAMES[frame][0]}
    twin = draw_hidden(TankSettings(seed=seed, ballast=ballast, parameters=parameters)).twin
    simulation, rng = Simulation(twin, len(wirings), time_step=0.02), np.random.default_rng(seed)
    times, felt, level = np.arange(0, pulses.SECONDS, 0.02), [], simulation.pose[0, 0, 2]
    sent = [np.zeros((len(wirings), 6))] * 2
    for time in times:
        attitude = Rotation.from_quat(simulation.pose[:, 0, 3:].copy(), scalar_first=True)
        gyro = simulation.motion[:, 0, 3:] + rng.normal(0, 0.005, (len(wirings), 3))
        felt.append(np.hstack([gyro, attitude.inv().apply([0, 0, 1.0])]))
        holding = map(
            pulses.holding_sticks,
            simulation.pose[:, 0, 2] - level,
            simulation.motion[:, 0, 2],
            strict=False,
        )
        sent.append(pulses.pulse_sticks(time) + np.array(list(holding)))
        simulation.step(1500 + ((mix(sent[-3], frame) - 1500) * wirings)[:, None])
    return [
        pulses.Response(*(np.column_stack([times, each]) for each in rows), np.empty((0, 8)))
        for rows in zip(np.swapaxes(sent[2:], 0, 1), np.swapaxes(felt, 0, 1), strict=True)
    ]


def verdict(response, frame):
    try:
        pulses.check_motors(response, frame)
    except Stopped as stop:
        return str(stop)
    return "sound"


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(("seed", "ballast"), [(0, 0), (1, 0), (2, 0.3), (3, -0.3)])
def test_each_bad_motor_is_named(frame, seed, ballast):
    expected, wirings = [], []
    for motor in range(FRAMES[frame][1]):
        for gain, fault in ((-1, "reversed"), (0, "dead")):
            expected.append(f"motor {motor + 1} is {fault}")
            wirings.append(np.where(np.arange(8) == motor, gain, 1))
    assert [
        verdict(each, frame) for each in responses(frame, seed, np.array(wirings), ballast)
    ] == expected


@pytest.mark.parametrize("frame", FRAMES)
def test_sound_motors_raise_no_alarm(frame):
    verdicts = [
        verdict(*responses(frame, seed, np.ones((1, 8)), ballast), frame)
        for seed, ballast in enumerate(np.linspace(-0.4, 0.5, 8))
    ]
    assert verdicts == ["sound"] * 8


@pytest.mark.parametrize("frame", FRAMES)
def test_mixtures_of_bad_motors_do_not_pass(frame):
    wirings = np.random.default_rng(0).choice([1, 1, -1, 0], (20, 8))
    wirings = np.vstack(
        [wirings, -np.ones(8), [1] * 4 + [0] * 4, [1] * 4 + [-1] * 4, [-1] * 4 + [1] * 4]
    )
    wirings = wirings[(wirings[:, : FRAMES[frame][1]] != 1).any(axis=1)]
    # Two dead motors on a diagonal leave no turn uneven, so the gyro can't show them.
    wirings = wirings[wirings[:, [0, 3]].any(axis=1) & wirings[:, [1, 2]].any(axis=1)]
    assert "sound" not in [verdict(each, frame) for each in responses(frame, 0, wirings)]
