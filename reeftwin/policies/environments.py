"""Any task as a Gymnasium environment, a PettingZoo parallel environment, and a `dm_env`.

Each is one world, as `train` has hundreds of. For speed, use `make_vec_env`.
"""

from functools import cached_property
from typing import Any, ClassVar

import dm_env
import gymnasium
import numpy as np
import pettingzoo
from dm_env import specs

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Outcome, each_array
from reeftwin.policies.tank_choice import setup_for
from reeftwin.policies.tasks import task_named
from reeftwin.policies.vec_env import TaskVecEnv
from reeftwin.policies.video import Filming
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CameraSettings

_METADATA = {"render_modes": ["rgb_array"]}


class _World:
    """One world that is reset only when asked."""

    def __init__(
        self,
        task: str,
        *,
        obs: str = "state",
        twin: Twin | PathLike | None = None,
        tank: Tank | PathLike | None = None,
        settings: dict[str, Any] | None = None,
        camera: CameraSettings | None = None,
        seed: int | None = None,
        **others: Any,
    ) -> None:
        if others:
            options = "obs, twin, tank, settings, camera, seed"
            raise ReeftwinError(f"no option is named {min(others)!r}; the options: {options}")
        self._twin, self._begun = load_twin(twin), False
        setup = setup_for(task, self._twin, tank, settings, obs, camera)
        self.batch = TaskVecEnv(setup, self._twin, 1, seed)
        self.agents = self.batch.num_envs
        self.metadata = _METADATA | {"render_fps": 1 / self.batch.episodes.task.STEP_SECONDS}

    def reset(self, seed: int | None) -> list[Any]:
        if seed is not None:
            self.batch.seed(seed)
        self._begun = True
        return self._by_agent(self.batch.reset())

    def step(self, actions: Any) -> tuple[list[Any], Outcome, dict[str, Any]]:
        if not self._begun:
            raise ReeftwinError("reset the environment before its first step")
        episodes = self.batch.episodes
        shape = 1, self.agents, *(axes := self.batch.action_space.shape or ())
        if np.size(actions) != np.prod(shape):
            each = f"has {axes[0]} numbers, one for each of its axes" if axes else "is one number"
            raise ReeftwinError(f"an action {each}")
        outcome = episodes.step(np.reshape(actions, shape).astype(float))
        info = {}
        if outcome.finished[0] or outcome.timed_out[0]:
            info["metrics"] = {name: float(each[0]) for name, each in episodes.metrics().items()}
        return self._by_agent(each_array(lambda rows: rows[0], episodes.observe())), outcome, info

    def picture(self) -> np.ndarray:
        return self._filming.frame(self.batch.episodes)

    @cached_property
    def _filming(self) -> Filming:
        return Filming(self.batch.episodes.task.scene, self._twin)

    def _by_agent(self, observations: Any) -> list[Any]:
        return [each_array(lambda rows, at=at: rows[at], observations) for at in range(self.agents)]


def _drawable(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise ReeftwinError('the only render_mode is "rgb_array"; `reeftwin view` opens a window')
    return render_mode


def _settings_in(task: str, options: dict[str, Any]) -> dict[str, Any]:
    return task_named(task).Settings.spelt_out(options.get("settings") or {})


def _one_agent(task: str, options: dict[str, Any]) -> _World:
    options["settings"] = {"agents": 1} | _settings_in(task, options)
    world = _World(task, **options)
    if world.agents != 1:
        raise ReeftwinError("this interface is for one agent; TaskParallelEnv takes several")
    return world


class TaskEnv(gymnasium.Env):
    """What `gymnasium.make("reeftwin/Coral-v0")` gives. The options are `make_vec_env`'s."""

    metadata: ClassVar[dict[str, Any]] = _METADATA  # type: ignore[misc]

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self._world, self.render_mode = _one_agent(task, options), _drawable(render_mode)
        self.metadata = self._world.metadata  # type: ignore[misc]
        self.observation_space = self._world.batch.observation_space
        self.action_space = self._world.batch.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._world.reset(seed)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        (observation,), (reward, finished, timed_out), info = self._world.step(action)
        return observation, reward.item(), bool(finished[0]), bool(timed_out[0]), info

    def render(self) -> Any:
        return self._world.picture() if self.render_mode else None


class TaskParallelEnv(pettingzoo.ParallelEnv):
    """The agents are `vehicle_0`, `vehicle_1` and so on, and all end together."""

    def __init__(
        self, task: str, agents: int = 3, render_mode: str | None = None, **options: Any
    ) -> None:
        options["settings"] = {"agents": agents} | _settings_in(task, options)
        self._world, self.render_mode = _World(task, **options), _drawable(render_mode)
        self.metadata = self._world.metadata | {"name": f"reeftwin_{task}_v0"}
        self.possible_agents = [f"vehicle_{index}" for index in range(self._world.agents)]
        self.agents: list[str] = []
        # Each has spaces of its own, since a space holds a random generator.
        spaces = [self._world.batch.episodes.spaces() for _ in self.possible_agents]
        self.observation_spaces, self.action_spaces = map(self._named, zip(*spaces, strict=True))

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents = self.possible_agents.copy()
        return self._named(self._world.reset(seed)), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if actions.keys() != set(self.agents) or not self.agents:
            raise ReeftwinError(f"give an action for each live agent, after a reset: {self.agents}")
        observations, outcome, info = self._world.step([actions[each] for each in self.agents])
        finished, timed_out = bool(outcome.finished[0]), bool(outcome.timed_out[0])
        if finished or timed_out:
            self.agents = []
        return (
            self._named(observations),
            self._named(outcome.reward[0].tolist()),
            dict.fromkeys(self.possible_agents, finished),
            dict.fromkeys(self.possible_agents, timed_out),
            {agent: info.copy() for agent in self.possible_agents},
        )

    def render(self) -> np.ndarray | None:
        return self._world.picture() if self.render_mode else None

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))


class TaskDmEnv(dm_env.Environment):
    """An episode ends with a discount of zero if it is finished, and of one if time runs out."""

    def __init__(self, task: str, **options: Any) -> None:
        self._world, self._running = _one_agent(task, options), False

    def reset(self) -> dm_env.TimeStep:
        self._running = True
        return dm_env.restart(self._world.reset(None)[0])

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        (observation,), (reward, finished, timed_out), _ = self._world.step(action)
        self._running = not (finished[0] or timed_out[0])
        ending = dm_env.termination if finished[0] else dm_env.truncation
        return (dm_env.transition if self._running else ending)(reward.item(), observation)

    def observation_spec(self) -> Any:
        return _spec(self._world.batch.observation_space)

    def action_spec(self) -> Any:
        return _spec(self._world.batch.action_space)


def _spec(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Dict):
        return {name: _spec(each) for name, each in space.items()}
    if isinstance(space, gymnasium.spaces.Discrete):
        return specs.DiscreteArray(int(space.n), space.dtype)
    return specs.BoundedArray(space.shape, space.dtype, space.low, space.high)
