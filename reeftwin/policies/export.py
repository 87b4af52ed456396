"""`export`: a policy as an ONNX model."""

import importlib.util
import logging
import warnings
from pathlib import Path

import torch
from stable_baselines3.common.policies import ActorCriticPolicy

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing
from reeftwin.policies.policy import Policy, load_policy


def export_policy(policy: Policy | PathLike, out: PathLike, *, force: bool = False) -> Path:
    """Write a model that maps any number of rows of `observation` to `Policy.act`'s `action`."""
    check_output(out, force)
    if importlib.util.find_spec("onnxscript") is None:
        raise ReeftwinError('writing ONNX needs more libraries: pip install "reeftwin[onnx]"')
    policy = load_policy(policy)
    example = torch.zeros(2, *policy.network.observation_space.shape or ())
    exporter = logging.getLogger("torch.onnx")
    users_level = exporter.level
    exporter.setLevel(logging.ERROR)  # It reports on libraries that no policy uses.
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.onnx.export(
                _Acting(policy.network).eval(),
                (example,),
                input_names=["observation"],
                output_names=["action"],
                dynamic_shapes=({0: "rows"},),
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


class _Acting(torch.nn.Module):
    def __init__(self, network: ActorCriticPolicy) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(network.mlp_extractor.policy_net, network.action_net)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.layers(observation).clamp(-1.0, 1.0)
