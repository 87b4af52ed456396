"""`ledger.json`: what a project has done. It names a result only once that is whole on disk.

Runs go by their folders' names, and other results by their paths within the project.
"""

from pathlib import Path
from typing import Any, Self

import pydantic

from reeftwin.core.files import Document, Settings, writing
from reeftwin.workflows.project.folder import LEDGER_FILE, TWINS

_HELPFUL = 0.95


class _Entry(Settings):
    model_config = pydantic.ConfigDict(frozen=False)


class Errors(Settings):
    """A twin's median gap on a run."""

    position_mm: float
    attitude_deg: float

    def __str__(self) -> str:
        return f"{self.position_mm:.1f} mm, {self.attitude_deg:.1f}°"


class Verdict(Settings):
    """The old twin and the new one, on a run that neither was fitted to."""

    old: Errors
    new: Errors
    ratio: float
    """Of the new one's errors to the old one's, window by window."""

    @property
    def replaces(self) -> bool:
        return self.ratio < 1

    @property
    def helped(self) -> bool:
        return self.ratio < _HELPFUL


class Flown(Settings):
    run: str
    ended: str
    completed: bool
    metrics: dict[str, float] | None
    path_error: dict[str, float] | None


class RoundGap(Settings):
    run: str
    twin: Errors
    first_twin: Errors
    """That of the twin that the project started from, on the same run."""


class Round(_Entry):
    """Each field is None until its step is done, and stays so if the step had nothing to do."""

    number: int
    configuration: str
    fitted: list[str]
    held_out: str
    verdict: Verdict | None = None
    twin: str | None = None
    """The configuration's own, after the verdict."""
    policy: str | None = None
    continued: str | None = None
    """The policy that its policy went on from."""
    training: dict[str, Any] | None = None
    """The project's `[train]` at the time."""
    flight: Flown | None = None
    gap: RoundGap | None = None
    plan: str | None = None
    finished: bool = False

    @property
    def stem(self) -> str:
        return stem_of(self.number)

    @property
    def candidate(self) -> str:
        """The twin that it fits."""
        return f"{TWINS}/{self.stem}.json"


class RunEntry(_Entry):
    configuration: str
    digests: list[str] = pydantic.Field(default_factory=list)
    """Of its samples, and then of any earlier imports of the same dive."""
    unusable: str | None = None
    """Why it isn't fitted."""
    clashes_with: str | None = None
    """The run that makes it so, if another does."""


class LogEntry(_Entry):
    """One dive's files in the inbox."""

    fingerprint: str
    run: str
    replaces: str | None = None
    """The run that an earlier version of the files made."""
    refused: str | None = None


class Configuration(Settings):
    origin: str | None = None
    """The twin that it starts from, if not the project's."""
    noticed_in: str | None = None
    """The run that showed the change, unless the lab named it."""
    moved: dict[str, tuple[float, float]] = pydantic.Field(default_factory=dict)
    """Each parameter that had clearly changed, before and after."""

    def changes(self) -> str:
        return ", ".join(f"{n} {old:.3g} → {new:.3g}" for n, (old, new) in self.moved.items())


class Ledger(Document):
    KIND = "ledger"
    model_config = pydantic.ConfigDict(frozen=False)

    virtual: bool = False
    simulated: bool | None = None
    """Whether its runs are, once it has any."""
    current: str = ""
    declared: str | None = None
    """The project's `configuration` when it was last read."""
    configurations: dict[str, Configuration] = pydantic.Field(default_factory=dict)
    logs: dict[str, LogEntry] = pydantic.Field(default_factory=dict)
    runs: dict[str, RunEntry] = pydantic.Field(default_factory=dict)
    """In the order that they came."""
    rounds: list[Round] = pydantic.Field(default_factory=list)

    @pydantic.model_validator(mode="after")
    def _names_its_configurations(self) -> Self:
        entries: list[RunEntry | Round] = [*self.runs.values(), *self.rounds]
        named = {self.current, *(each.configuration for each in entries)} - {""}
        if unknown := named - self.configurations.keys():
            names = ", ".join(self.configurations)
            raise ValueError(f"no configuration is named {min(unknown)!r}; there are: {names}")
        return self

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls.read(folder / LEDGER_FILE) if (folder / LEDGER_FILE).exists() else cls()

    def save(self, folder: Path) -> None:
        with writing(folder / LEDGER_FILE, force=True) as draft:
            self.write(draft)

    @property
    def unfinished(self) -> Round | None:
        return next((each for each in self.rounds if not each.finished), None)

    def rounds_of(self, configuration: str) -> list[Round]:
        return [each for each in self.rounds if each.configuration == configuration]

    def usable_runs(self, configuration: str) -> list[str]:
        return [
            name
            for name, run in self.runs.items()
            if run.configuration == configuration and not run.unusable
        ]

    def new_runs(self, configuration: str) -> list[str]:
        """Those that none of its rounds has had."""
        had = {n for each in self.rounds_of(configuration) for n in (*each.fitted, each.held_out)}
        return [name for name in self.usable_runs(configuration) if name not in had]

    def twin_round(self, configuration: str) -> Round | None:
        """The round that made the configuration's twin."""
        rounds = reversed(self.rounds_of(configuration))
        return next((each for each in rounds if each.verdict and each.verdict.replaces), None)

    def best_twin(self, configuration: str) -> str | None:
        """Its own, or else the one that it starts from. None is the project's first."""
        made = self.twin_round(configuration)
        return made.candidate if made else self.configurations[configuration].origin

    def policy_round(self, configuration: str | None = None) -> Round | None:
        """The latest with a policy, of this configuration or of any."""
        rounds = self.rounds if configuration is None else self.rounds_of(configuration)
        return next((each for each in reversed(rounds) if each.policy), None)

    def next_plan(self, configuration: str) -> str | None:
        return next((e.plan for e in reversed(self.rounds_of(configuration)) if e.plan), None)

    def switch_to(self, name: str | None, **facts: Any) -> None:
        """Make `name` the current configuration. With None, it is a new one with a number."""
        numbered = (f"config-{n}" for n in range(len(self.configurations) + 1, 10**6))
        self.current = self.add(
            name or next(each for each in numbered if each not in self.configurations), **facts
        )

    def add(self, name: str, **facts: Any) -> str:
        """If it is new, it starts from the current configuration's twin."""
        if name not in self.configurations:
            origin = self.best_twin(self.current) if self.current else None
            self.configurations[name] = Configuration(origin=origin, **facts)
        return name


def stem_of(number: int) -> str:
    return f"round-{number:02}"
