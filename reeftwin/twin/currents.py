"""A current that varies with place and time: a steady flow, and frozen eddies that it carries.

The eddies are a few level waves, each flowing across its own direction, so no water is made or
lost. Drifting with the flow, the water hardly accelerates, and the force model needs no new term.
"""

import math

import numpy as np

from reeftwin.core.arrays import Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.core.sea import Current

_WAVES = 3
_WAVE = np.dtype([("number", float, 2), ("flow", float, 2), ("phase", float)], align=True)


class Currents:
    """It fills a `Simulation`'s `current` and `eddies`. Each episode has its own."""

    def __init__(self, current: Current, mean: Floats, eddies: Floats) -> None:
        self._current, self._mean, self._eddies = current, mean, eddies
        self._waves = np.zeros((len(mean), _WAVES), _WAVE)

    def reset(self, worlds: Ints, rng: np.random.Generator) -> None:
        current, shape = self._current, (len(worlds), _WAVES)
        towards = rng.uniform(0, math.tau, len(worlds))
        if current.towards is not None:
            towards[:] = math.radians(current.towards)
        self._mean[worlds, :2] = current.speed * _unit(towards)
        ways, self._waves["phase"][worlds] = rng.uniform(0, math.tau, (2, *shape))
        numbers = math.tau / current.eddy_size * rng.uniform(0.6, 1.4, (*shape, 1))
        self._waves["number"][worlds] = numbers * _unit(ways)
        strength = current.speed * current.variation * math.sqrt(2 / _WAVES)
        self._waves["flow"][worlds] = strength * _unit(ways + math.pi / 2)

    def advance(self, pose: Floats, seconds: float) -> None:
        _advance(self._waves, self._mean, pose, seconds, self._eddies)


def _unit(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


@kernel
def _advance(waves: Records, mean: Floats, pose: Floats, seconds: float, eddies: Floats) -> None:
    for world in range(len(waves)):
        eddies[world] = 0.0
        for index in range(_WAVES):
            wave = waves[world, index]
            wave.phase -= seconds * _along(wave.number, mean[world])
            for agent in range(pose.shape[1]):
                share = math.cos(_along(wave.number, pose[world, agent]) + wave.phase)
                eddies[world, agent, 0] += share * wave.flow[0]
                eddies[world, agent, 1] += share * wave.flow[1]


@kernel
def _along(number: Floats, vector: Floats) -> float:
    return number[0] * vector[0] + number[1] * vector[1]
