"""The contents of a `PROJECT.toml`."""

from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from reeftwin.core.files import Settings
from reeftwin.hil.links.vehicle import DEFAULT_SYSTEM_ID
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.identification.planning import SECONDS_LIMITS
from reeftwin.policies.recipe import EXPERT, Recipe
from reeftwin.twin.twin import BUILT_IN, DEFAULT_TWIN

_Seconds = Annotated[float, pydantic.Field(ge=15, le=SECONDS_LIMITS[1])]


class Vehicle(Settings):
    url: str
    mocap: str
    system_id: int = pydantic.Field(default=DEFAULT_SYSTEM_ID, ge=1, le=255)
    low_voltage: pydantic.NonNegativeFloat = SafetyLimits().low_voltage


class Logs(Settings):
    map: Path | None = None
    body: str | None = None


class Recording(Settings):
    seconds: _Seconds = 90.0
    check_seconds: _Seconds = 30.0
    design: bool = True


class Fitting(Settings):
    trials: pydantic.PositiveInt | None = None


class Training(Recipe):
    task: str


class Stopping(Settings):
    rounds: pydantic.PositiveInt = 5
    patience: pydantic.PositiveInt = 2
    gap_mm: pydantic.PositiveFloat | None = None
    gap_deg: pydantic.PositiveFloat | None = None


class Project(Settings):
    twin: str = DEFAULT_TWIN
    known: Path | None = None
    tank: Path | None = None
    configuration: str | None = pydantic.Field(default=None, min_length=1)
    vehicle: Vehicle | None = None
    virtual_tank: TankSettings | None = None
    logs: Logs = Logs()
    record: Recording = Recording()
    identify: Fitting = Fitting()
    train: Training | None = None
    stop: Stopping = Stopping()

    @pydantic.model_validator(mode="after")
    def _has_one_tank(self) -> Self:
        if self.virtual_tank and (self.vehicle or self.tank):
            raise ValueError("[virtual_tank] brings its own vehicle and tank; remove one of them")
        if self.vehicle and not self.tank:
            raise ValueError('nothing arms without the tank\'s description: give tank = "FILE"')
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        """With its paths made relative to where we are."""
        project, folder = cls.from_toml(path), path.parent
        changes: dict[str, Any] = {
            "twin": project.twin if project.twin in BUILT_IN else str(folder / project.twin),
            "known": project.known and folder / project.known,
            "tank": project.tank and folder / project.tank,
            "logs": Logs(
                map=project.logs.map and folder / project.logs.map, body=project.logs.body
            ),
        }
        if project.train and (sources := project.train.demonstrations):
            found = tuple(each if each == EXPERT else str(folder / each) for each in sources)
            changes["train"] = project.train.model_copy(update={"demonstrations": found})
        if project.train and project.virtual_tank:  # It must hold the task's things.
            task, tank = project.train.task, project.virtual_tank
            needs = {
                "task": tank.task or (task if task == "cleanup" else None),
                "gripper": tank.gripper or bool(project.train.settings.get("gripper")),
            }
            changes["virtual_tank"] = tank.model_copy(update=needs)
        return project.model_copy(update=changes)
