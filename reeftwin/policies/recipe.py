"""`RECIPE.toml`: how to train, as `tune` writes it and as `train` and `loop` read it."""

from typing import Any

import pydantic
import tomli_w

from reeftwin.core.files import PathLike, Settings, writing
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.tasks import task_named

EXPERT = "expert"
"""Among `demonstrations`."""


class Recipe(Settings):
    """Arguments of `train`. What is left out has its default."""

    algo: str | None = None
    obs: str | None = None
    agents: pydantic.PositiveInt | None = None
    from_scratch: bool = False
    actor_attention: bool = False
    memory: bool = False
    curiosity: bool = False
    curriculum: bool | None = None
    demonstrations: tuple[str, ...] | None = None
    steps: pydantic.PositiveInt | None = None
    spread: pydantic.NonNegativeFloat | None = None
    hyperparameters: Hyperparameters = Hyperparameters()
    settings: dict[str, Any] = pydantic.Field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        """For `train(task, out, **recipe.options)`."""
        return self.model_dump(mode="json", exclude_defaults=True, include=set(Recipe.model_fields))

    def save(self, path: PathLike, force: bool = False) -> None:
        with writing(path, force) as draft:
            draft.write_text(tomli_w.dumps(_without_none(self.options)), encoding="utf-8")


def options_over(
    task: str, recipe: PathLike | None, settings: dict[str, Any], **given: Any
) -> dict[str, Any]:
    """Those of a recipe's file, replaced by each of `settings` and `given` that isn't None."""
    options, spelt_out = (
        Recipe.from_toml(recipe).options if recipe else {},
        task_named(task).Settings.spelt_out,
    )
    settings = spelt_out(options.get("settings", {})) | spelt_out(_over({}, settings))
    return _over(options, given) | {"settings": settings}


def _over(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return values | {name: value for name, value in given.items() if value is not None}


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    """TOML has no such value, and a setting that is left out has it by default."""
    return {
        name: _without_none(value) if isinstance(value, dict) else value
        for name, value in _over({}, values).items()
    }
