import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.core.ardusub import STICKS
from reeftwin.core.mixer import mix

any_sticks = st.tuples(*[st.floats(-1, 1)] * 6).map(np.array)
SATURATED = {"forward": 1, "lateral": 0.5, "yaw": 0.5}
STOPPED = [1500] * 4


@pytest.mark.parametrize(
    ("frame", "sticks", "horizontal", "vertical"),
    [
        ("heavy", {}, STOPPED, STOPPED),
        ("heavy", {"forward": 0.5}, [1300, 1300, 1700, 1700], STOPPED),
        ("heavy", {"forward": 0.025}, [1490, 1490, 1510, 1510], STOPPED),
        ("heavy", {"forward": 0.004}, [1498, 1498, 1501, 1501], STOPPED),
        ("heavy", SATURATED, [1500, 1100, 1700, 1700], STOPPED),
        ("heavy", {**SATURATED, "up": 0.5}, [1500, 1100, 1700, 1700], [1300] * 4),
        ("heavy", {"forward": 3, "lateral": 1}, [1500, 1100, 1900, 1500], STOPPED),
        ("standard", SATURATED, [1500, 1100, 1900, 1900], STOPPED),
        ("standard", {"roll": 0.5}, STOPPED, [1700, 1300, 1500, 1500]),
        ("standard", {"pitch": 1}, STOPPED, STOPPED),
        ("standard", {"forward": 1, "up": 0.5}, [1100, 1100, 1700, 1700], [1300, 1300, 1500, 1500]),
        ("standard", {"forward": -1, "up": -1}, [1500, 1500, 1100, 1100], [1900, 1900, 1500, 1500]),
    ],
)
def test_known_vectors(frame, sticks, horizontal, vertical):
    assert mix([sticks.get(name, 0) for name in STICKS], frame).tolist() == horizontal + vertical


@given(any_sticks)
def test_each_group_of_the_heavy_frame_keeps_the_direction_of_its_demand(sticks):
    forward, lateral, up, roll, pitch, yaw = sticks
    horizontal = (
        yaw * np.array([1, -1, -1, 1])
        + forward * np.array([-1, -1, 1, 1])
        + lateral * np.array([1, -1, 1, -1])
    )
    vertical = roll * np.array([1, -1, 1, -1]) + pitch * np.array([-1, -1, 1, 1]) - up
    outputs = np.hstack([group / max(1, abs(group).max()) for group in (horizontal, vertical)])
    truncated = 1500 + 400 * outputs - mix(sticks)
    assert np.all((truncated > -1e-5) & (truncated < 1))


@pytest.mark.parametrize("frame", ["heavy", "standard"])
def test_a_batch_gives_whole_microseconds_in_range_row_by_row(frame):
    sticks = np.random.default_rng(0).uniform(-1.5, 1.5, (50, 3, 6))
    pwm = mix(sticks, frame)
    assert (pwm.min(), pwm.max()) == (1100, 1900)
    assert np.array_equal(pwm, pwm.round())
    assert np.array_equal(pwm[7, 2], mix(sticks[7, 2], frame))


def test_a_stick_that_is_not_a_number_is_centred():
    assert mix([np.nan, 0, 0.5, 0, 0, 0]).tolist() == STOPPED + [1300] * 4
