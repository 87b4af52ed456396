"""The tasks, by name."""

import re
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.policies.tasks.cleanup import Cleanup
from reeftwin.policies.tasks.coral import Coral
from reeftwin.policies.tasks.nursery import Nursery
from reeftwin.policies.tasks.school import School
from reeftwin.policies.tasks.settings import TaskSettings
from reeftwin.policies.tasks.survey import Survey
from reeftwin.policies.tasks.task import Task

TASKS: dict[str, type[Task]] = {}

_BUILT_IN: dict[str, type[Task]] = {
    "coral": Coral,
    "nursery": Nursery,
    "survey": Survey,
    "cleanup": Cleanup,
    "school": School,
}

__all__ = ["TASKS", "Task", "TaskSettings", "load_tasks", "register", "task_named", "with_task"]


def register[Kind: type[Task]](name: str) -> Callable[[Kind], Kind]:
    """Make a class the task `name`, such as `station`, and Gymnasium's `reeftwin/Station-v0`."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise ReeftwinError(f"{name!r}: name a task in lower-case letters, digits and hyphens")
    if name in _BUILT_IN and name in TASKS:
        raise ReeftwinError(f"{name!r} is a built-in task; choose another name")

    def add(kind: Kind) -> Kind:
        if name not in TASKS:  # A notebook's cell may be run again.
            gymnasium.register(
                f"reeftwin/{name.title().replace('-', '')}-v0",
                "reeftwin.policies.environments:TaskEnv",
                kwargs={"task": name},
            )
        TASKS[name] = kind
        return kind

    return add


def load_tasks(path: PathLike) -> None:
    """Run a Python file that registers tasks. A policy never names one, so loading it runs none."""
    if not Path(path).is_file():
        raise ReeftwinError(f"{path}: no such file of tasks")
    runpy.run_path(str(path))


def with_task[Result](name: str, job: Callable[..., Result]) -> Callable[..., Result]:
    """`job`, for a process that may not have the task `name`, such as a cluster's worker."""
    kind = task_named(name)

    def knowing(*arguments: Any) -> Result:
        _adopt(name, kind)
        return job(*arguments)

    return knowing


def _adopt(name: str, kind: type[Task]) -> None:
    if TASKS.get(name) is not kind:
        register(name)(kind)


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise ReeftwinError(
            f"no task is named {name!r}; the tasks: {', '.join(TASKS)}. For one of your own, give "
            "`reeftwin --tasks FILE.py` before the command"
        )
    return TASKS[name]


def require_vehicles(name: str, purpose: str) -> None:
    if task_named(name).FISH:
        raise ReeftwinError(f"{purpose} is for a task with vehicles, and {name} has fish")


for _name, _kind in _BUILT_IN.items():
    register(_name)(_kind)
