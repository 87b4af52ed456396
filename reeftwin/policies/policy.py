"""A trained policy, and the folder that holds it: JSON and plain arrays, never a pickle."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pydantic
import torch
from gymnasium import spaces
from matplotlib.figure import Figure

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import Document, PathLike, Provenance, writing
from reeftwin.core.pages import Section
from reeftwin.core.shown import Shown
from reeftwin.core.tensors import reading_tensors, write_tensors
from reeftwin.core.workers import in_threads
from reeftwin.policies.curves import CURVE_COLUMNS, curves_figure
from reeftwin.policies.episodes import Episodes, Setup, each_array, parts_of, spaces_of
from reeftwin.policies.eyes import Vision
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.networks import Algorithm, Network, Pupil, Remembering, network_for
from reeftwin.policies.sight import Imagery
from reeftwin.policies.tasks import task_named
from reeftwin.twin import Twin

type Driver = Callable[[Episodes], Floats]

POLICY_FILE, TWIN_FILE, WEIGHTS_FILE = "policy.json", "twin.json", "weights.npz"
CURVE_FILE, CURVE_PLOT = "curve.csv", "curve.png"

_VALUES_AT_ONCE = 2**19


class PolicyInfo(Document):
    """The contents of `policy.json`."""

    KIND = "policy"

    setup: Setup
    algo: Algorithm = "ppo"
    obs: Literal["state"] | Imagery = "state"
    layers: tuple[pydantic.PositiveInt, ...]
    vision: Vision | None = None
    actor_attention: bool = False
    memory: bool = False
    """Whether its network is recurrent PPO's."""
    curiosity: bool = False
    demonstrations: tuple[str, ...] = ()
    """What it cloned: `expert`, and the names of runs."""
    hyperparameters: Hyperparameters = Hyperparameters()
    steps: int
    made_by: Provenance

    @pydantic.model_validator(mode="after")
    def _sees_consistently(self) -> Self:
        if self.obs != self.setup.obs or (self.setup.camera and not self.vision):
            raise ValueError('"obs" disagrees with "vision", "camera" or "imagery"')
        return self

    @property
    def taught(self) -> bool:
        """Whether it is a camera policy that a state policy taught."""
        return bool(self.vision and self.vision.memory)

    @property
    def essence(self) -> str:
        """All that it says of the training, which the libraries' versions aren't."""
        return self.model_dump_json(exclude={"made_by": {"versions"}})

    def new_network(self) -> Network:
        setup, task = self.setup, self.setup.make_task(1)
        observations, actions = spaces_of(task, setup.camera, setup.imagery)
        state, _ = spaces_of(task)
        parts: tuple[int, ...] = ()
        if self.actor_attention:  # A number that no part covers is a thing by itself.
            parts = task.observation_parts
            parts += (1,) * (spaces.flatdim(state) - sum(parts))
        made = partial(network_for, self.algo, agents=task.scene.agents, actor_parts=parts)
        if not self.taught:
            return made(observations, actions, self.layers, self.vision, memory=self.memory)
        assert self.vision and isinstance(observations, spaces.Dict)
        return Pupil(made(state, actions, self.layers), state, observations, self.vision)


@dataclass(frozen=True)
class Policy(Shown):
    info: PolicyInfo
    twin: Twin = field(repr=False)
    """The twin that it was trained on, and that its autopilot knows."""
    network: Network = field(repr=False)
    curve: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False, compare=False)
    """How its training went."""

    @property
    def digest(self) -> str:
        """A SHA-256 of the weights."""
        weights = torch.cat([each.flatten() for each in self.network.parameters()])
        return hashlib.sha256(weights.detach().cpu().numpy().tobytes()).hexdigest()

    @cached_property
    def observation_space(self) -> spaces.Space:
        """One agent's own, which is all that it acts on."""
        setup = self.info.setup
        return spaces_of(setup.make_task(1), setup.camera, setup.imagery)[0]

    def act(self, observations: Any) -> Floats:
        """The most likely actions, for any array of observations, of a policy with no memory."""
        if isinstance(self.network, Remembering):
            raise ReeftwinError("this policy has a memory: take `policy.pilot()` for each episode")
        return self.pilot()(observations)

    def pilot(self) -> Callable[[Any], Floats]:
        """A function like `act` for one episode of each row, which remembers its earlier steps."""
        network, space, memory = self.network, self.observation_space, None

        @torch.inference_mode()
        def act(observations: Any) -> Floats:
            nonlocal memory
            shape = _leading_shape(observations, space)
            rows = each_array(lambda each: _in_rows(each, len(shape)), observations)
            if isinstance(network, Remembering):
                if memory is None:
                    memory = torch.zeros(math.prod(shape), network.memory_size)
                actions, memory = network.decide(_as_tensors(rows), memory)
            else:
                actions = _decided_in_batches(network, rows)
            chosen = actions.numpy().reshape(shape + actions.shape[1:])
            return chosen.astype(float) if actions.is_floating_point() else chosen

        return act

    def figure(self) -> Figure:
        """Its learning curve."""
        stages = dict(list(self.curve.groupby("stage", sort=False)))
        return curves_figure(stages, task_named(self.info.setup.task).SUCCESS)

    def sections(self) -> list[Section]:
        info, figure = self.info, self.figure() if len(self.curve) else None
        text = (
            f"{info.algo.upper()} on the {info.obs}, for {info.steps:,} steps on {self.twin.name}."
        )
        return [Section(f"A policy for {info.setup.task}", text, figure=figure, data=self.curve)]

    def save(self, folder: PathLike, force: bool = False) -> None:
        with writing(folder, force, POLICY_FILE) as draft:
            self.write(draft)

    def write(self, folder: Path) -> None:
        self.info.write(folder / POLICY_FILE)
        self.twin.write(folder / TWIN_FILE)
        write_tensors(folder / WEIGHTS_FILE, self.network.state_dict())
        if len(self.curve):
            self.curve.to_csv(folder / CURVE_FILE, index=False, float_format="%.5g")
            self.figure().savefig(folder / CURVE_PLOT, dpi=110)


def driver_of(policy: Policy) -> Driver:
    """For one episode in each world."""
    pilot = policy.pilot()
    return lambda worlds: pilot(worlds.observe())


def load_policy(policy: Policy | PathLike) -> Policy:
    if isinstance(policy, Policy):
        return policy
    folder = Path(policy)
    for unfinished in (folder, Path(f"{folder}.partial")):
        if not (folder / POLICY_FILE).is_file() and (unfinished / "checkpoint").is_dir():
            raise ReeftwinError(f"{folder}: not finished; so far it is {unfinished / 'checkpoint'}")
    if not (folder / POLICY_FILE).is_file():
        raise ReeftwinError(
            f"{folder}: not a policy, which is a folder with {POLICY_FILE}; "
            "`reeftwin train` makes one"
        )
    info = PolicyInfo.read(folder / POLICY_FILE)
    with blaming(folder / POLICY_FILE), torch.random.fork_rng(devices=[]):
        network = info.new_network()
    with reading_tensors(folder / WEIGHTS_FILE) as weights:
        network.load_state_dict(weights)
    try:
        curve = pd.read_csv(folder / CURVE_FILE).astype(CURVE_COLUMNS)
    except OSError, ValueError, KeyError:  # It flies just as well without.
        curve = pd.DataFrame()
    return Policy(info, Twin.read(folder / TWIN_FILE), network, curve)


def _leading_shape(observations: Any, space: spaces.Space) -> tuple[int, ...]:
    given = parts_of(observations)
    for name, part in parts_of(space).items():
        shape, axes = np.shape(given.get(name, ())), len(part.shape or ())
        if shape[-axes:] != part.shape:
            raise ReeftwinError(f"this policy takes `{name}` in rows shaped {part.shape}")
    return shape[:-axes]


def _in_rows(values: Any, leading_axes: int) -> np.ndarray:
    return np.reshape(values, (-1, *np.shape(values)[leading_axes:]))


def _as_tensors(rows: Any, batch: slice = slice(None)) -> Any:
    return each_array(lambda each: torch.from_numpy(each[batch].astype(np.float32)), rows)


def _decided_in_batches(network: Any, rows: Any) -> torch.Tensor:
    """Each batch fits a core's cache, as a whole school's grids don't."""
    largest = max(parts_of(rows).values(), key=np.size)
    size = max(_VALUES_AT_ONCE // math.prod(largest.shape[1:]), 1)

    @torch.inference_mode()
    def decide(first: int) -> torch.Tensor:
        return network.decide(_as_tensors(rows, slice(first, first + size)))

    if len(largest) <= size:
        return decide(0)
    return torch.cat(in_threads(decide, range(0, len(largest), size)))
