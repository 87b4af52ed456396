"""Now and then a dominant fish goes for the nearest subordinate one, which tries to get away."""

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.policies.tasks.school.senses import NOBODY
from reeftwin.twin.plant import WorldState

_RATE = 0.02  # Chases a second, for each dominant fish.
_LONGEST = 3.0
_CONTACT = 0.25  # Of the chaser's length.
_CLOSING, _CATCH = 8.0, 100.0  # What the chaser earns, where the chased loses 1 for closing.


class Chases:
    def __init__(self, lengths: Floats, share: float, worlds: int) -> None:
        self._lengths, ranks = lengths, (-lengths).argsort(kind="stable").argsort()
        self.dominant = ranks < round(share * len(lengths))
        self.rivals = np.full((worlds, len(lengths)), NOBODY)
        """(world, fish) whom each is chasing, or is chased by."""
        self._seconds_left = np.zeros(self.rivals.shape)

    def reset(self, worlds: Ints, pose: Floats) -> None:
        self.rivals[worlds] = NOBODY
        self._rng = np.random.default_rng(pose[worlds, 0].view(np.uint32).ravel())

    def roles(self) -> tuple[Flags, Flags]:
        """(world, fish) which are chasing, and which are chased."""
        busy = self.rivals != NOBODY
        return busy & self.dominant, busy & ~self.dominant

    def advance(self, state: WorldState, nearest: Ints, seconds: float) -> Floats:
        """End chases and begin others. Returns what each fish earned by them."""
        rivals, earned = self.rivals, np.zeros(self.rivals.shape)
        worlds, who = chasers = self.roles()[0].nonzero()
        chased, velocity = (worlds, rivals[chasers]), state.estimated_motion[..., :3]
        offset = state.pose[chased][:, :3] - state.pose[chasers][:, :3]
        distance = np.linalg.norm(offset, axis=1).clip(1e-9)
        closing = np.vecdot(velocity[chasers] - velocity[chased], offset) / distance
        caught = distance < _CONTACT * self._lengths[who]
        earned[chasers], earned[chased] = _CLOSING * closing + _CATCH * caught, -closing
        self._seconds_left[chasers] -= seconds
        over = caught | (self._seconds_left[chasers] <= 0)
        rivals[worlds[over], chased[1][over]] = rivals[worlds[over], who[over]] = NOBODY

        keen = (
            self.dominant & (nearest != NOBODY) & (self._rng.random(rivals.shape) < _RATE * seconds)
        )
        for world, chaser in np.argwhere(keen).tolist():
            if rivals[world, chaser] == rivals[world, victim := nearest[world, chaser]] == NOBODY:
                rivals[world, chaser], rivals[world, victim] = victim, chaser
                self._seconds_left[world, chaser] = _LONGEST
        return earned
