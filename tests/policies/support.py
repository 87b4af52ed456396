"""Tasks on a plant that stays wherever the test puts it, and on the twin."""

import numpy as np

from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import roll_out
from reeftwin.twin import load_twin
from reeftwin.twin.plant import WorldState


class StubPlant:
    def reset(self, worlds, layout):
        pose, shape = layout.pose.copy(), layout.pose.shape[:2]
        motion, collisions = np.zeros((*shape, 6)), np.zeros(shape, dtype=np.int64)
        self.state = WorldState(pose, pose, motion, layout.objects.copy(), collisions)

    def drive(self, setpoints, seconds):
        self.driven = setpoints[0, 0], seconds

    def remove_objects(self, removed):
        self.state.objects[removed] = np.nan


def staged(task, *places, objects=None, tank=None, **settings):
    """An episode with a vehicle at each of `places`, facing along x."""
    made = Setup.create(task, tank, {"agents": len(places), **settings}).make_task(1)
    layout = made.new_layouts(np.random.default_rng(0), 1, False)
    layout.pose[0, :, :2], layout.pose[0, :, 3:] = places, (1, 0, 0, 0)
    if objects is not None:
        layout.objects[0, :, :2] = objects
    episodes = Episodes(made, StubPlant())
    episodes.reset(np.arange(1), layout)
    return episodes


def visit(episodes, *places, steps=1):
    """Put the vehicles there, and return each one's reward over `steps`."""
    episodes.plant.state.pose[0, :, : len(places[0])] = places
    still = np.zeros((1, len(places), episodes.helm.size))
    return sum(episodes.step(still).reward[0] for _ in range(steps))


def figures(episodes):
    return {name: values.item() for name, values in episodes.metrics().items()}


def simulated(task, worlds=1, tank=None, **settings):
    rng = np.random.default_rng(0)
    episodes = Episodes.simulated(Setup.create(task, tank, settings), load_twin(), worlds, rng)
    return episodes, episodes.task.new_layouts(rng, worlds, False)


def experts(task, worlds, tank=None, **settings):
    return roll_out(*simulated(task, worlds, tank, **settings), Episodes.expert)
