"""`export`: a policy as an ONNX model."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reeftwin.core.errors import needing_extra
from reeftwin.core.files import PathLike, check_output, writing
from reeftwin.policies.episodes import parts_of
from reeftwin.policies.networks import Network, Remembering
from reeftwin.policies.policy import Policy, load_policy


def export_policy(policy: Policy | PathLike, out: PathLike, *, force: bool = False) -> Path:
    """Write a model that gives the policy's `action` for any number of rows of observations."""
    check_output(out, force)
    with needing_extra("onnx", "writing ONNX"):
        import onnxscript  # noqa: F401
    policy = load_policy(policy)
    example = _example_inputs(policy)
    exporter = logging.getLogger("torch.onnx")
    users_level = exporter.level
    exporter.setLevel(logging.ERROR)  # It reports on libraries that no policy uses.
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            warnings.filterwarnings("ignore", ".*_flat_weights")  # Of an LSTM, which exports well.
            program = torch.onnx.export(
                _Acting(policy.network).eval(),
                kwargs={"inputs": example},
                input_names=list(example),
                output_names=["action", "next_memory"][: 1 + ("memory" in example)],
                dynamic_shapes={
                    "inputs": {name: {0: torch.export.Dim.DYNAMIC} for name in example}
                },
                verbose=False,
            )
    finally:
        exporter.setLevel(users_level)
    assert program is not None
    program.model.metadata_props["reeftwin"] = policy.info.model_dump_json()
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with this computer's paths in them.
    with writing(out, force) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
    return Path(out)


def _example_inputs(policy: Policy) -> dict[str, torch.Tensor]:
    network, parts = policy.network, parts_of(policy.observation_space)
    inputs = {name: torch.tensor(np.array([part.sample()] * 2)) for name, part in parts.items()}
    if isinstance(network, Remembering):
        inputs["memory"] = torch.zeros(2, network.memory_size)
    return inputs


class _Acting(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: dict[str, torch.Tensor]) -> Any:
        observation: Any = inputs.get("observation", inputs)
        if isinstance(self.network, Remembering):
            return self.network.decide(observation, inputs["memory"])
        return self.network.decide(observation)
