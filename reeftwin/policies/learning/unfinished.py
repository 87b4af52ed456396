"""`POLICY.partial`: the logs and the latest checkpoint of a training, until it is finished."""

import shutil
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, writing
from reeftwin.policies.networks import optimizers_of
from reeftwin.policies.policy import (
    POLICY_FILE,
    Policy,
    PolicyInfo,
    load_policy,
    reading_tensors,
    write_tensors,
)

LOGS_FOLDER = "logs"

_PLAN_FILE, _MOMENTS_FILE = "plan.json", "optimizers.npz"


class Unfinished:
    def __init__(self, out: PathLike, plan: PolicyInfo, force: bool) -> None:
        """Begin, or find what the same `plan` left. Another's is discarded only by `force`."""
        self._out, self._force = Path(out), force
        self.folder = Path(f"{self._out.resolve()}.partial")
        self.logs, self.checkpoint = self.folder / LOGS_FOLDER, self.folder / "checkpoint"
        if (self.folder / _PLAN_FILE).is_file():
            if _essence(PolicyInfo.read(self.folder / _PLAN_FILE)) == _essence(plan):
                return
            if self.checkpoint.exists() and not force:
                raise ReeftwinError(
                    f"{self.folder}: holds an unfinished training with other settings; repeat its "
                    "command to finish it, or discard it with --force"
                )
        with writing(self.folder, True, _PLAN_FILE) as draft:
            plan.write(draft / _PLAN_FILE)

    def latest(self) -> Policy | None:
        if not self.checkpoint.exists():
            return None
        policy = load_policy(self.checkpoint)
        with reading_tensors(self.checkpoint / _MOMENTS_FILE) as moments:
            for owner, optimizer in optimizers_of(policy.network).items():
                state = optimizer.state_dict()
                for key, value in moments.items():
                    whose, number, name = key.split("/")
                    if whose == owner:
                        state["state"].setdefault(int(number), {})[name] = value
                optimizer.load_state_dict(state)
        return policy

    def keep(self, policy: Policy) -> None:
        moments = {
            f"{owner}/{number}/{name}": value
            for owner, optimizer in optimizers_of(policy.network).items()
            for number, values in optimizer.state_dict()["state"].items()
            for name, value in values.items()
        }
        with writing(self.checkpoint, True, POLICY_FILE) as draft:
            policy.write(draft)
            write_tensors(draft / _MOMENTS_FILE, moments)

    def finish(self, policy: Policy) -> None:
        with writing(self._out, self._force, POLICY_FILE) as draft:
            policy.write(draft)
            shutil.copytree(self.logs, draft / LOGS_FOLDER)
        shutil.rmtree(self.folder)


def _essence(plan: PolicyInfo) -> str:
    return plan.model_dump_json(exclude={"made_by": {"versions"}})
