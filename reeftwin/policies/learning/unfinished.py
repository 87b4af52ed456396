"""`POLICY.partial`: the logs and the latest checkpoint of a training, until it is finished."""

import shutil
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing
from reeftwin.core.tensors import reading_tensors, write_tensors
from reeftwin.policies.networks import optimizers_of
from reeftwin.policies.policy import POLICY_FILE, Policy, PolicyInfo, load_policy

LOGS_FOLDER = "logs"

_PLAN_FILE, _MOMENTS_FILE = "plan.json", "optimizers.npz"


class Unfinished:
    """As a context manager, it keeps any other training out of the folder."""

    def __init__(self, out: PathLike, force: bool) -> None:
        self._out, self._force = Path(out), force
        self.folder = Path(f"{self._out.resolve()}.partial")
        self.logs, self.checkpoint = self.folder / LOGS_FOLDER, self.folder / "checkpoint"
        self._lock = FileLock(self.folder / "lock", timeout=0)

    def __enter__(self) -> Self:
        check_output(self.folder, True, _PLAN_FILE)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _PLAN_FILE).touch()
        try:
            self._lock.acquire()
        except Timeout:
            raise ReeftwinError(f"{self._out}: is being trained now; choose another name") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def begin(self, plan: PolicyInfo, earlier: PathLike | None) -> Policy | None:
        """Return what the same `plan` left, if anything. Only `force` discards another's.

        `earlier` is the folder of the policy that the plan goes on from.
        """
        if earlier and Path(earlier).resolve().is_relative_to(self.folder):
            raise ReeftwinError(f"{earlier}: would be replaced; give the new policy another name")
        if self.checkpoint.exists():
            try:
                return self._resumed(plan)
            except ReeftwinError as error:
                if not self._force:
                    raise ReeftwinError(f"{error}; --force discards that training") from None
            shutil.rmtree(self.checkpoint)
        shutil.rmtree(self.logs, ignore_errors=True)
        if earlier and (Path(earlier) / LOGS_FOLDER).is_dir():
            shutil.copytree(Path(earlier) / LOGS_FOLDER, self.logs)
        plan.write(self.folder / _PLAN_FILE)
        return None

    def _resumed(self, plan: PolicyInfo) -> Policy:
        if PolicyInfo.read(self.folder / _PLAN_FILE).essence != plan.essence:
            raise ReeftwinError(
                f"{self.folder}: holds an unfinished training with other settings, which its own "
                "command would finish"
            )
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
            if self.logs.is_dir():
                shutil.copytree(self.logs, draft / LOGS_FOLDER)
        self._lock.release()
        shutil.rmtree(self.folder)
