"""A reef survey, after a published swarm-mapping system: sample every cell of a grid, and each
anomalous one several times. The vehicles share their map. The weights are this project's own."""

from typing import Any, ClassVar

import numpy as np
import pydantic
from scipy.special import entr

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies.tasks.planar import barriers_of
from reeftwin.policies.tasks.settings import Altitude, TaskSettings
from reeftwin.policies.tasks.starts import random_starts
from reeftwin.policies.tasks.survey import lawnmower, observation, rules
from reeftwin.policies.tasks.survey.grid import grid_in
from reeftwin.policies.tasks.task import Chart, Task, require_kinds
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene

_LEGEND = {
    "not mapped": "#3b4a54",
    "mapped": "#dcecf4",
    "anomaly, open": "tab:red",
    "anomaly, resolved": "#f2c14e",
}


class SurveySettings(TaskSettings):
    agents: pydantic.PositiveInt = 3
    seconds: pydantic.PositiveFloat = 200.0
    cell: float = pydantic.Field(default=0.5, ge=0.2)
    anomalous: float = pydantic.Field(default=0.1, ge=0, le=1)
    """A share of the cells."""
    anomalies: pydantic.NonNegativeInt | None = None
    """How many, in place of that."""
    samples: int = pydantic.Field(default=3, ge=2, le=100)
    """That an anomaly needs."""
    sample_seconds: pydantic.PositiveFloat = 1.6
    """The least time between two samples of a cell: longer than one pass at full speed."""
    altitude: Altitude = 0.7
    rewards: dict[str, float] = {  # noqa: RUF012 - pydantic copies defaults
        "cell": 0.2,
        "anomaly": 1.0,
        "anomaly_distance": -0.05,
        "collision": -3.0,
        "near_vehicle": -0.05,
    }


class Survey(Task):
    Settings = SurveySettings
    SUCCESS = "coverage"
    PPO_DEFAULTS = (("steps", 4_000_000), ("ent_coef", 0.012), ("gamma", 0.955))
    NEEDS_THE_STATE = "no image shows which cells are mapped"
    STEP_SECONDS = 0.4
    WORLD_AXES = STAGGERED = True
    EXPERT_TURNS_BACK_AT_ONCE: ClassVar[bool] = True
    """For each anomaly, which is faster than going back for all of them after the pattern."""
    settings: SurveySettings
    observation_size = sum(observation.PARTS)
    observation_parts = observation.PARTS

    def __init__(self, settings: SurveySettings, tank: Tank, worlds: int) -> None:
        self.settings, agents, self._barriers = settings, settings.agents, barriers_of(tank)
        self._grid = grid = grid_in(tank, settings.cell)
        self._cells, self._route = np.flatnonzero(grid.reachable), lawnmower.route_of(grid)
        count = settings.anomalies
        count = round(settings.anomalous * len(self._cells)) if count is None else count
        if count > len(self._cells):
            raise ReeftwinError(f"{len(self._cells)} cells can't hold {count} anomalies")
        # A cell is anomalous where a bleached coral stands. So many contacts would slow each step.
        self.scene = Scene(tank, agents, ("unhealthy_coral",) * count, solid_objects=False)
        self.start_height = self.height_at(settings.altitude)
        self.finished = np.zeros(worlds, dtype=bool)
        self._floor = tank.floor
        self._collisions = np.zeros(worlds, dtype=np.int64)
        self._moves = np.zeros((worlds, agents, 1 + 2 * self.action_size))
        self._events = np.zeros((worlds, agents), rules.EVENTS)
        self._starts = np.zeros((worlds, agents, 2))
        self._aims = np.zeros((worlds, agents), dtype=np.int64)
        self._map = rules.Map(
            needed=np.zeros((worlds, len(grid.reachable)), dtype=np.int8),
            taken=np.zeros((worlds, len(grid.reachable)), dtype=np.int8),
            next_sample=np.zeros((worlds, len(grid.reachable)), dtype=np.int32),
            step=np.zeros(worlds, dtype=np.int64),
        )

    @classmethod
    def default_tank(cls, agents: int) -> Tank:
        return Tank(x=(-5.5, 5.5), y=(-3, 3), floor=0, surface=1.5).enlarged(max(agents / 3, 1))

    @classmethod
    def settings_for(cls, objects: dict[str, int], agents: int) -> dict[str, Any]:
        return {"anomalies": require_kinds(objects, "unhealthy_coral")[0]}

    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        pose = random_starts(rng, self._barriers, self.start_height, count, self.scene.agents)
        cells = rng.permuted(np.tile(self._cells, (count, 1)), axis=1)[:, : len(self.scene.objects)]
        centres = self._grid.centres[cells]
        return Layout(pose, np.dstack([centres, np.full(cells.shape, self._floor)]))

    def reset(self, worlds: Ints, state: WorldState) -> None:
        for array in (*self._map, self._collisions, self._moves, self._aims, self.finished):
            array[worlds] = 0
        self._starts[worlds] = state.pose[worlds, :, :2]
        rules.begin(worlds, state.objects, self.settings.samples, self._grid, self._map)

    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        pause = self.steps_in(self.settings.sample_seconds)
        low, events = self.low_enough(state.pose), self._events
        rules.apply_rules(state.pose, low, pause, self._grid, self._map, events, self.finished)
        rules.count_moves(actions, self._moves)
        self._collisions += state.team_collisions
        terms = {name: events[name] for name in rules.EVENTS.names or ()}
        return terms | {"collision": state.collisions.astype(float)}

    def observe(self, state: WorldState) -> Floats:
        out = np.zeros((*self._events.shape, self.observation_size), dtype=np.float32)
        known = state.estimated_pose, state.estimated_motion, self._barriers
        observation.observe(*known, self._grid, self._map, out)
        return out

    def expert(self, state: WorldState) -> Floats:
        shape, at_once = self._events.shape, self.EXPERT_TURNS_BACK_AT_ONCE
        actions, goals = np.zeros((*shape, self.action_size)), np.zeros((*shape, 4))
        plan = self._route, lawnmower.stretches(self._grid, self._route, self._starts), at_once
        known = state.estimated_pose, state.estimated_motion, self._barriers, self._grid, self._map
        lawnmower.steer(*known, *plan, self.settings.limits.speed, self._aims, goals, actions)
        return actions

    def metrics(self) -> dict[str, Floats]:
        needed, taken = self._map.needed, self._map.taken
        anomalies = (needed > 1).sum(axis=1)
        still_open = ((needed > 1) & (taken < needed)).sum(axis=1)
        shares = self._moves / self._moves.sum(axis=-1, keepdims=True).clip(1)
        return {
            "coverage": (taken > 0).sum(axis=1) / len(self._cells),
            "anomalies_resolved": 1 - still_open / np.maximum(anomalies, 1),
            "collisions": self._collisions.astype(float),
            "action_entropy": entr(shares).sum(axis=-1).mean(axis=1) / np.log(2),
        }

    def chart(self, world: int) -> Chart:
        grid, needed, taken = self._grid, self._map.needed[world], self._map.taken[world]
        codes = np.select([needed == 0, taken == 0, needed == 1, taken < needed], [-1, 0, 1, 2], 3)
        low, high = grid.centres[0] - grid.cell / 2, grid.centres[-1] + grid.cell / 2
        return Chart(codes.reshape(-1, grid.columns), (low[0], high[0], low[1], high[1]), _LEGEND)
