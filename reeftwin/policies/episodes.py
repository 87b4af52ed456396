"""A task running on a plant: what training, evaluation and flight share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import pydantic
from gymnasium import spaces

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Settings
from reeftwin.core.tank import Tank, load_tank
from reeftwin.policies.helm import Helm
from reeftwin.policies.sight import Imagery, Sight, image_spaces, objects_in_view
from reeftwin.policies.tasks import Task, TaskSettings, task_named
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings
from reeftwin.twin.gripper import in_grasp_volume
from reeftwin.twin.plant import Layout, Plant, TwinPlant
from reeftwin.twin.sensors import Noise

type Stocking = Callable[[Task, Plant], Plant]
"""Adds fish to a task's scene and to its plant."""

OBSERVATIONS = ("state", *get_args(Imagery.__value__))

_FOR_CLASSES = CameraSettings(width=32, height=32)


def require_obs(obs: str) -> str:
    if obs not in OBSERVATIONS:
        raise ReeftwinError(
            f"no observation is named {obs!r}; the choices: {', '.join(OBSERVATIONS)}"
        )
    return obs


class Setup(Settings):
    """A task, and the conditions that it is trained under."""

    task: str
    settings: dict[str, Any]
    """The task's own."""
    tank: Tank
    noise: Noise = Noise()
    spread: pydantic.NonNegativeFloat = 0.25
    """How far training varies a twin that has no ensemble, in widths of each prior."""
    floor: pydantic.NonNegativeFloat = 0.1
    """How far it varies each member of an ensemble, for what the model lacks."""
    camera: CameraSettings | None = None
    """Given one, a policy observes its image and not the state."""
    imagery: Imagery = "camera"

    @classmethod
    def create(
        cls,
        task: str,
        tank: Tank | PathLike | None = None,
        settings: dict[str, Any] | None = None,
        obs: str = "state",
        camera: CameraSettings | None = None,
    ) -> Self:
        """With every default written out, so that a saved policy outlives a change to them."""
        if camera and require_obs(obs) == "state":
            raise ReeftwinError("the camera's settings are for --obs camera, or for its classes")
        seen: dict[str, Any] = {}
        if require_obs(obs) != "state":
            usual = CameraSettings() if obs == "camera" else _FOR_CLASSES
            seen = {"camera": camera or usual, "imagery": obs}
        kind = task_named(task)
        checked = kind.Settings.checked(kind.Settings.spelt_out(settings or {}), task)
        tank = kind.default_tank(checked.agents) if tank is None else load_tank(tank)
        return cls(task=task, settings=checked.model_dump(mode="json"), tank=tank, **seen)

    @property
    def obs(self) -> str:
        return self.imagery if self.camera else "state"

    @property
    def options(self) -> TaskSettings:
        """`settings`, typed, and with any that an earlier version lacked."""
        return task_named(self.task).Settings.checked(self.settings, self.task)

    def make_task(self, worlds: int) -> Task:
        options = self.options
        tank = self.tank.at_sea(options.reef, options.current)
        return task_named(self.task)(options, tank, worlds)

    def make_sight(
        self, task: Task, twin: Twin, rng: np.random.Generator, murky: bool = True
    ) -> Sight | None:
        if self.camera is None:
            return None
        return Sight(task, twin, self.camera, self.imagery, self.noise, rng, murky)


def spaces_of(
    task: Task, camera: CameraSettings | None = None, imagery: Imagery = "camera"
) -> tuple[spaces.Space, spaces.Space]:
    """One agent's observations and actions."""
    helm = Helm(task)
    actions = helm.space
    size = (task.instrument_size if camera else task.observation_size) + helm.readings
    vector = spaces.Box(-np.inf, np.inf, (size,), np.float32)
    if camera is None and task.grid_shape:
        return spaces.Dict(
            grid=spaces.Box(0, 255, task.grid_shape, np.uint8), vector=vector
        ), actions
    if camera is None:
        return vector, actions
    return spaces.Dict({**image_spaces(camera, imagery), "vector": vector}), actions


def parts_of(observations: Any) -> dict[str, Any]:
    """An observation, or a space of them, by key. A plain array's is `observation`."""
    return (
        dict(observations) if isinstance(observations, Mapping) else {"observation": observations}
    )


def each_array(function: Callable[..., Any], *observations: Any) -> Any:
    """Apply `function` to observations that are arrays, or to each entry of dictionaries."""
    if isinstance(observations[0], dict):
        return {key: function(*(each[key] for each in observations)) for key in observations[0]}
    return function(*observations)


class Outcome(NamedTuple):
    reward: Floats
    """(world, agent)"""
    finished: Flags
    """(world) the job is done."""
    timed_out: Flags


class Episodes:
    """One episode in each world."""

    def __init__(self, task: Task, plant: Plant, sight: Sight | None = None) -> None:
        self.task = task
        self.sight = sight
        self.plant = plant
        self.helm = Helm(task)
        self.progress = 1.0
        """The share of the training that is done, for the reward's curriculum."""
        self._steps = np.zeros(len(task.finished), dtype=np.int64)
        self._longest = task.steps_in(task.settings.seconds)

    @classmethod
    def simulated(
        cls,
        setup: Setup,
        twin: Twin,
        worlds: int,
        rng: np.random.Generator,
        *,
        randomised: bool = False,
        true_twin: Twin | None = None,
        fish: Stocking | None = None,
    ) -> Self:
        """In MuJoCo. The autopilot knows `twin`, and flies `true_twin` if that is given."""
        task = setup.make_task(worlds)
        spread = setup.floor if (true_twin or twin).ensemble else setup.spread
        plant = task.own_plant() or TwinPlant(
            twin,
            task.scene,
            worlds,
            rng,
            limits=task.settings.limits,
            noise=setup.noise,
            spread=spread if randomised else None,
            true_twin=true_twin,
        )
        plant = fish(task, plant) if fish else plant
        return cls(task, plant, setup.make_sight(task, twin, rng))

    def reset(self, worlds: Ints, layout: Layout) -> None:
        self.plant.reset(worlds, layout)
        self.task.reset(worlds, self.plant.state)
        self._steps[worlds] = 0
        if self.sight:
            self.sight.reset(worlds)

    def observe(self, worlds: Ints | slice = slice(None)) -> Any:
        """(world, agent, ...): the task's array, or with a camera a dictionary of arrays."""
        state, sight = self.plant.state, self.sight
        numbers = sight.instruments(state) if sight else self.task.observe(state)
        vector = self.helm.with_readings(numbers, state)[worlds]
        if self.task.grid_shape and not sight:
            return {"grid": self.task.grids()[worlds].copy(), "vector": vector}
        return sight.observe(state, worlds) | {"vector": vector} if sight else vector

    def stagger(self, rng: np.random.Generator) -> None:
        """Give each world's present episode only a random share of its time."""
        self._steps[:] = rng.integers(self._longest, size=len(self._steps))

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        if self.sight is None:
            return spaces_of(self.task)
        return spaces_of(self.task, self.sight.camera.settings, self.sight.imagery)

    def expert(self) -> Floats:
        """Its actions are continuous, also where the policy's are discrete."""
        return self.helm.completed(self.task.expert(self.plant.state), self.plant.state)

    def demonstration(self) -> Floats:
        """As `expert`, but going by no more than the policy can see."""
        if self.sight is None:
            return self.expert()
        state = self.plant.state
        seen = objects_in_view(self.sight.camera.settings, state, slice(None))
        return self.helm.completed(self.task.demonstrate(state, seen), state)

    def in_full(self, actions: np.ndarray) -> Floats:
        """A policy's `actions` as continuous ones, with the grab rule's if that is in force."""
        task, state, actions = self.task, self.plant.state, self.helm.continuous(actions)
        if not self.helm.ruled:
            return actions
        if self.sight and self.sight.imagery != "camera":
            near = self.sight.within_reach
        else:
            kinds = task.scene.objects
            inside = in_grasp_volume(state.estimated_pose, state.objects, kinds)
            near = inside[..., np.isin(kinds, task.COLLECTIBLE)].any(axis=-1)
        return np.insert(actions, task.action_size - 1, task.grip_by_rule(state, near), axis=-1)

    def step(self, actions: np.ndarray) -> Outcome:
        """Act for one of the task's steps, on `actions` as `Helm.continuous` takes them."""
        task, state, actions = self.task, self.plant.state, self.in_full(actions)
        self.plant.drive(self.helm.setpoints(actions, state), task.STEP_SECONDS)
        terms = task.update(state, actions[..., : task.action_size])
        if (removed := task.removed_objects()) is not None:
            self.plant.remove_objects(removed)
        self._steps += 1
        weights = task.settings.weights_at(self.progress)
        reward = np.sum([weights[name] * term for name, term in terms.items()], axis=0)
        reward = reward - self.helm.penalty(state)
        return Outcome(
            reward, task.finished.copy(), (self._steps >= self._longest) & ~task.finished
        )

    @property
    def seconds(self) -> Floats:
        return self._steps * self.task.STEP_SECONDS

    def metrics(self) -> dict[str, Floats]:
        return {**self.task.metrics(), "seconds": self.seconds}
