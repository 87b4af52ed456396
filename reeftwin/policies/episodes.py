"""A task running on a plant: what training, evaluation and flight share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic
from gymnasium import spaces

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Settings
from reeftwin.core.tank import Tank, load_tank
from reeftwin.policies.helm import Helm
from reeftwin.policies.sight import Sight
from reeftwin.policies.tasks import Task, TaskSettings, task_named
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings
from reeftwin.twin.plant import Layout, Plant, TwinPlant
from reeftwin.twin.sensors import Noise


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
        if obs not in ("state", "camera"):
            raise ReeftwinError(f"no observation is named {obs!r}; the choices: state, camera")
        if camera and obs != "camera":
            raise ReeftwinError("the camera's settings are for --obs camera")
        camera = camera or (CameraSettings() if obs == "camera" else None)
        kind = task_named(task)
        checked = kind.Settings.checked(settings or {}, task)
        tank = kind.default_tank(checked.agents) if tank is None else load_tank(tank)
        return cls(task=task, settings=checked.model_dump(mode="json"), tank=tank, camera=camera)

    @property
    def options(self) -> TaskSettings:
        """`settings`, typed, and with any that an earlier version lacked."""
        return task_named(self.task).Settings.checked(self.settings, self.task)

    def make_task(self, worlds: int) -> Task:
        options = self.options
        tank = self.tank.at_sea(options.reef, options.current)
        return task_named(self.task)(options, tank, worlds)


def spaces_of(
    task: Task, camera: CameraSettings | None = None
) -> tuple[spaces.Space, spaces.Space]:
    """One agent's observations and actions."""
    helm = Helm(task)
    actions = helm.space
    size = (task.instrument_size if camera else task.observation_size) + helm.readings
    vector = spaces.Box(-np.inf, np.inf, (size,), np.float32)
    if camera is None:
        return vector, actions
    image = spaces.Box(0, 255, (camera.height, camera.width, 3), np.uint8)
    return spaces.Dict(image=image, vector=vector), actions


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
    ) -> Self:
        """In MuJoCo. The autopilot knows `twin`, and flies `true_twin` if that is given."""
        task = setup.make_task(worlds)
        spread = setup.floor if (true_twin or twin).ensemble else setup.spread
        plant = TwinPlant(
            twin,
            task.scene,
            worlds,
            rng,
            limits=task.settings.limits,
            noise=setup.noise,
            spread=spread if randomised else None,
            true_twin=true_twin,
        )
        sight = Sight(task, twin, setup.camera, setup.noise, rng) if setup.camera else None
        return cls(task, plant, sight)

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
        return {"image": sight.images(state, worlds).colour, "vector": vector} if sight else vector

    def stagger(self, rng: np.random.Generator) -> None:
        """Give each world's present episode only a random share of its time."""
        self._steps[:] = rng.integers(self._longest, size=len(self._steps))

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        return spaces_of(self.task, self.sight.camera.settings if self.sight else None)

    def expert(self) -> Floats:
        """Its actions are continuous, also where the policy's are discrete."""
        return self.helm.expert(self.plant.state)

    def step(self, actions: np.ndarray) -> Outcome:
        """Act for one of the task's steps, on `actions` as `Helm.continuous` takes them."""
        task, state, actions = self.task, self.plant.state, self.helm.continuous(actions)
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
