"""The tasks, by name."""

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies.tasks.coral import Coral
from reeftwin.policies.tasks.task import Task

TASKS: dict[str, type[Task]] = {"coral": Coral}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise ReeftwinError(f"no task is named {name!r}; the tasks: {', '.join(TASKS)}")
    return TASKS[name]
