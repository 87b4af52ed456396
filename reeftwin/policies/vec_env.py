"""A task's worlds as one stable-baselines3 `VecEnv`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Episodes, Setup, each_array
from reeftwin.policies.policy import Policy
from reeftwin.policies.tank_choice import setup_for
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CameraSettings


class TaskVecEnv(VecEnv):
    """Each agent of each world is one environment. Each episode has a new vehicle and layout.

    At an episode's end its info has `metrics`, and `episode` as SB3's `Monitor` gives it.
    """

    render_mode = None

    def __init__(
        self, setup: Setup, twin: Twin, worlds: int, seed: int | None, fish: Wildlife | None = None
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self.episodes = Episodes.simulated(
            setup, twin, worlds, self._rng, randomised=True, fish=fish
        )
        self._shape = (worlds, self.episodes.task.scene.agents)
        self._returns = np.zeros(self._shape)
        self._cut_short = np.zeros(worlds, dtype=bool)
        self._progress: Callable[[], float] | None = None
        super().__init__(self._returns.size, *self.episodes.spaces())

    def in_training(self, progress: Callable[[], float]) -> Self:
        """Follow the reward's curriculum by `progress`, and stagger the first episodes."""
        self._progress = progress
        return self

    def reset(self) -> Any:
        if self._seeds[0] is not None:  # In place, since the plant shares the generator.
            self._rng.bit_generator.state = np.random.default_rng(
                self._seeds[0]
            ).bit_generator.state
        self._reset_seeds()
        self._restart(np.arange(self._shape[0]))
        if self._progress and self.episodes.task.STAGGERED:
            self.episodes.stagger(self._rng)
            self._cut_short[:] = True
        return self._in_rows(self._observe())

    def step_async(self, actions: Floats) -> None:
        self._actions = np.reshape(actions, self._shape + (self.action_space.shape or ())).astype(
            float
        )

    def step_wait(self) -> VecEnvStepReturn:
        if self._progress:
            self.episodes.progress = self._progress()
        reward, finished, timed_out = self.episodes.step(self._actions)
        self._returns += reward
        observations = self._observe()
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        done = finished | timed_out
        if done.any():
            ended, metrics = np.flatnonzero(done), self.episodes.metrics()
            for world in ended.tolist():
                steps = round(metrics["seconds"][world] / self.episodes.task.STEP_SECONDS)
                for agent in range(self._shape[1]):
                    infos[world * self._shape[1] + agent] = {
                        "terminal_observation": each_array(_taking(world, agent), observations),
                        "TimeLimit.truncated": bool(timed_out[world]),
                        "episode": {"r": float(self._returns[world, agent]), "l": steps},
                        "metrics": {name: float(values[world]) for name, values in metrics.items()},
                        "cut_short": bool(self._cut_short[world]),
                    }
            self._restart(ended)
            each_array(_putting(ended), observations, self._observe(ended))
        return (
            self._in_rows(observations),
            reward.ravel().astype(np.float32),
            np.repeat(done, self._shape[1]),
            infos,
        )

    def _observe(self, worlds: Ints | slice = slice(None)) -> Any:
        return self.episodes.observe(worlds)

    def _in_rows(self, observations: Any) -> Any:
        return each_array(lambda each: each.reshape(-1, *each.shape[2:]), observations)

    def _restart(self, worlds: Ints) -> None:
        self.episodes.reset(worlds, self.episodes.task.new_layouts(self._rng, len(worlds), True))
        self._returns[worlds], self._cut_short[worlds] = 0.0, False

    def close(self) -> None:
        """There is nothing to release."""

    # The environments are rows of one object, so these act on that object.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _taking(*at: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda observations: observations[at].copy()


def _putting(worlds: Ints) -> Callable[[np.ndarray, np.ndarray], None]:
    return lambda observations, fresh: observations.__setitem__(worlds, fresh)


def make_vec_env(
    task: str,
    num_envs: int,
    obs: str = "state",
    twin: Twin | PathLike | None = None,
    seed: int = 0,
    *,
    tank: Tank | PathLike | None = None,
    settings: dict[str, Any] | None = None,
    camera: CameraSettings | None = None,
    fish: Policy | PathLike | None = None,
) -> TaskVecEnv:
    """The environments that `train` uses, for a training loop of your own."""
    twin = load_twin(twin)
    setup = setup_for(task, twin, tank, settings, obs, camera)
    worlds, spare = divmod(num_envs, setup.settings["agents"])
    if worlds < 1 or spare:
        raise ReeftwinError(f"num_envs must be a positive multiple of {setup.settings['agents']}")
    return TaskVecEnv(setup, twin, worlds, seed, Wildlife.of(fish, task))
