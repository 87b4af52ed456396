"""What a segmenter and a detector share: their folder, and the loop that trains them."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic
import torch

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Document, PathLike, Provenance, sha256, writing
from reeftwin.core.progress import progress
from reeftwin.core.tensors import one_torch_thread, reading_tensors, write_tensors
from reeftwin.perception.coco import MOST_CLASSES, Labelled
from reeftwin.perception.network import SIDE_MULTIPLE, UNet

WEIGHTS_FILE = "weights.npz"

_FASTEST_RATE, _RATE_TO_CONTINUE = 8e-3, 2e-3


class ModelInfo(Document):
    classes: tuple[str, ...] = pydantic.Field(min_length=1, max_length=MOST_CLASSES)
    pixels: int = pydantic.Field(ge=2 * SIDE_MULTIPLE, le=1024, multiple_of=SIDE_MULTIPLE)
    """Each picture is squeezed to a square of this side."""
    widths: tuple[int, int, int, int] = (16, 32, 48, 64)
    steps: pydantic.PositiveInt
    synthetic: bool
    """Whether it has seen no real image."""
    made_by: Provenance

    def new_network(self) -> UNet:
        raise NotImplementedError

    @classmethod
    def planned(cls, sets: list[Labelled], earlier: Model | None, seed: int, **values: Any) -> Self:
        inputs = {
            f"{each.path.resolve().parent.name}/{each.path.name}": sha256(each.path)
            for each in sets
        }
        values["synthetic"] = all(each.synthetic for each in sets)
        if earlier:
            inputs[cls.KIND], values["widths"] = earlier.digest, earlier.info.widths
            values["synthetic"] &= earlier.info.synthetic
        made_by = Provenance(command="perceive train", inputs=inputs, seed=seed)
        return cls.checked(values | {"made_by": made_by}, "")


@dataclass(frozen=True)
class Model[Info: ModelInfo]:
    INFO: ClassVar[type[ModelInfo]]
    MADE_BY: ClassVar[str]

    info: Info
    network: UNet = field(repr=False)

    @classmethod
    def marker(cls) -> str:
        """The name of its folder's JSON file."""
        return f"{cls.INFO.KIND}.json"

    @classmethod
    def load(cls, model: Self | PathLike) -> Self:
        if isinstance(model, cls):
            return model
        if isinstance(model, Model) or not Path(model, cls.marker()).is_file():
            raise ReeftwinError(
                f"{model}: not a {cls.INFO.KIND}, which is a folder with {cls.marker()}; "
                f"`reeftwin {cls.MADE_BY}` makes one"
            )
        info: Any = cls.INFO.read(Path(model, cls.marker()))
        with torch.random.fork_rng(devices=[]):
            network = info.new_network()
        with reading_tensors(Path(model, WEIGHTS_FILE)) as weights:
            network.load_state_dict(weights)
        return cls(info, network.eval())

    @property
    def digest(self) -> str:
        """A SHA-256 of the weights."""
        weights = torch.cat([each.flatten() for each in self.network.parameters()])
        return hashlib.sha256(weights.detach().numpy().tobytes()).hexdigest()

    def was_trained_on(self, labelled: Labelled) -> bool:
        return sha256(labelled.path) in self.info.made_by.inputs.values()

    def save(self, folder: PathLike, force: bool = False) -> None:
        with writing(folder, force, self.marker()) as draft:
            self.info.write(draft / self.marker())
            write_tensors(draft / WEIGHTS_FILE, self.network.state_dict())


def open_sets(data: PathLike | Iterable[PathLike]) -> list[Labelled]:
    sets = list(map(Labelled.open, [data] if isinstance(data, str | os.PathLike) else data))
    if not sets:
        raise ReeftwinError("name at least one set of labelled images")
    return sets


def fitted(
    info: ModelInfo,
    earlier: Model | None,
    device: torch.device,
    loss_at: Callable[[UNet, int], torch.Tensor],
) -> UNet:
    """A network that has gone down `loss_at` each step, from `earlier`'s weights or new ones."""
    torch.manual_seed(info.made_by.seed)
    network, steps = info.new_network(), info.steps
    if earlier:
        network.take_over(earlier.network)
    network.to(device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    fastest, warming = _RATE_TO_CONTINUE if earlier else _FASTEST_RATE, min(steps / 10, 100)
    with one_torch_thread(), progress("Training", steps) as advance:
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = fastest * min((step + 1) / warming, 1 - step / steps)
            loss = loss_at(network, step)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            advance(status=f"loss {loss.item():.3f}")
    return network.cpu().eval()
