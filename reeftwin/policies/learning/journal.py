"""What a training reports as it goes: a progress bar, a learning curve and TensorBoard's logs."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.tensorboard import SummaryWriter

from reeftwin.core.progress import Advance
from reeftwin.policies.tasks import Task

_POINTS = 100
_LATEST_EPISODES = 200
_CHECKPOINT_SECONDS = 60.0


class Journal:
    """`steps` counts those of every stage, and of any policy that this one goes on from."""

    def __init__(self, task: type[Task], steps: int, curve: pd.DataFrame) -> None:
        self.steps, self._task = steps, task
        self.advance: Advance = lambda amount=1, status="": None
        self.tensorboard: SummaryWriter | None = None
        self.checkpoint: Callable[[], None] = lambda: None
        self._rows: list[dict[str, Any]] = curve.to_dict("records")
        self._checkpointed = time.monotonic()
        self._began = self._checkpointed - (self._rows[-1]["training_seconds"] if self._rows else 0)
        self._latest: deque[dict[str, float]] = deque(maxlen=_LATEST_EPISODES)
        self._stage, self._status, self._spacing = "", "", 1
        self._reward, self._counted = 0.0, 0

    @property
    def curve(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows)

    def begin(self, stage: str, steps: int) -> None:
        self._stage = self._status = stage
        self._spacing, self._reward, self._counted = steps // _POINTS, 0.0, 0
        self._latest.clear()

    def add(
        self, rewards: np.ndarray, endings: Sequence[dict[str, float]], losses: Mapping[str, float]
    ) -> None:
        """Count a step for each of `rewards`. `endings` has the metrics of finished episodes."""
        self.steps += rewards.size
        self._reward += float(rewards.sum())
        self._counted += rewards.size
        self._latest.extend(endings)
        if self._counted >= self._spacing:
            self._add_point(losses)
        self.advance(rewards.size, self._status)
        if time.monotonic() - self._checkpointed > _CHECKPOINT_SECONDS:
            self.checkpoint()
            self._checkpointed = time.monotonic()

    def end(self) -> None:
        """A point for the stage's last steps, unless they are so few that it would be noise."""
        if self._counted > self._spacing / 2:
            self._add_point({})

    def _add_point(self, losses: Mapping[str, float]) -> None:
        figures = {"reward": self._reward / self._counted / self._task.STEP_SECONDS}
        for name in self._latest[0] if self._latest else ():
            figures[name] = float(np.mean([episode[name] for episode in self._latest]))
        self._reward, self._counted = 0.0, 0
        seconds = time.monotonic() - self._began
        row = {"stage": self._stage, "steps": self.steps, "training_seconds": seconds}
        self._rows.append(row | figures)
        if (success := figures.get(self._task.SUCCESS)) is not None:
            self._status = f"{self._stage}: {self._task.SUCCESS} {success:.0%}"
        if self.tensorboard:
            for name, value in {**figures, **losses}.items():
                self.tensorboard.add_scalar(f"{self._stage}/{name}", value, self.steps)


def endings_in(dones: np.ndarray, infos: Sequence[dict[str, Any]]) -> list[dict[str, float]]:
    ended = (infos[row] for row in np.flatnonzero(dones).tolist())
    return [info["metrics"] for info in ended if not info["cut_short"]]


def timeouts_in(dones: np.ndarray, infos: Sequence[dict[str, Any]]) -> np.ndarray:
    timed_out, ended = dones.copy(), np.flatnonzero(dones).tolist()
    timed_out[ended] = [infos[row]["TimeLimit.truncated"] for row in ended]
    return timed_out
