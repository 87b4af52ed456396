"""A trained policy, and the folder that holds it: JSON and plain arrays, never a pickle."""

import hashlib
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic
import torch
from stable_baselines3.common.policies import ActorCriticPolicy

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import Document, PathLike, Provenance, writing
from reeftwin.policies.episodes import Setup, spaces_of
from reeftwin.twin import Twin

POLICY_FILE, TWIN_FILE, WEIGHTS_FILE = "policy.json", "twin.json", "weights.npz"


class PolicyInfo(Document):
    """The contents of `policy.json`."""

    KIND = "policy"

    setup: Setup
    algo: Literal["ppo"] = "ppo"
    obs: Literal["state"] = "state"
    layers: tuple[pydantic.PositiveInt, ...]
    steps: int
    made_by: Provenance


def network_options(layers: tuple[int, ...]) -> dict[str, Any]:
    return {"net_arch": list(layers), "activation_fn": torch.nn.ReLU, "log_std_init": -0.5}


@dataclass(frozen=True)
class Policy:
    info: PolicyInfo
    twin: Twin = field(repr=False)
    """The twin that it was trained on, and that its autopilot knows."""
    network: ActorCriticPolicy = field(repr=False)

    @property
    def digest(self) -> str:
        """A SHA-256 of the weights."""
        return hashlib.sha256(self.network.parameters_to_vector().tobytes()).hexdigest()

    def act(self, observations: Floats) -> Floats:
        """The most likely actions, for observations shaped (..., observation)."""
        rows = np.reshape(observations, (-1, np.shape(observations)[-1]))
        actions, _ = self.network.predict(rows, deterministic=True)
        return actions.reshape(*np.shape(observations)[:-1], -1).astype(float)

    def save(self, folder: PathLike, force: bool = False) -> None:
        with writing(folder, force, POLICY_FILE) as draft:
            self.info.write(draft / POLICY_FILE)
            self.twin.write(draft / TWIN_FILE)
            weights = {
                name: value.cpu().numpy() for name, value in self.network.state_dict().items()
            }
            np.savez(draft / WEIGHTS_FILE, **weights)


def load_policy(policy: Policy | PathLike) -> Policy:
    if isinstance(policy, Policy):
        return policy
    folder = Path(policy)
    if not (folder / POLICY_FILE).is_file():
        raise ReeftwinError(
            f"{folder}: not a policy, which is a folder with {POLICY_FILE}; "
            "`reeftwin train` makes one"
        )
    info = PolicyInfo.read(folder / POLICY_FILE)
    with blaming(folder / POLICY_FILE):
        task = info.setup.make_task(1)
    network = ActorCriticPolicy(*spaces_of(task), lambda _: 0.0, **network_options(info.layers))
    try:
        with np.load(folder / WEIGHTS_FILE, allow_pickle=False) as arrays:
            network.load_state_dict(
                {name: torch.from_numpy(np.asarray_chkfinite(arrays[name])) for name in arrays}
            )
    except (OSError, EOFError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile):
        raise ReeftwinError(
            f"{folder / WEIGHTS_FILE}: missing, damaged, or not this policy's weights"
        ) from None
    return Policy(info, Twin.read(folder / TWIN_FILE), network)
