"""`RECIPE.toml`: how to train, as `tune` writes it and as `train` and `loop` read it."""

from typing import Any

import pydantic
import tomli_w

from reeftwin.core.files import PathLike, Settings, writing
from reeftwin.policies.hyperparameters import Hyperparameters


class Recipe(Settings):
    """Arguments of `train`. What is left out has its default."""

    algo: str | None = None
    obs: str | None = None
    agents: pydantic.PositiveInt | None = None
    from_scratch: bool = False
    steps: pydantic.PositiveInt | None = None
    spread: pydantic.NonNegativeFloat | None = None
    hyperparameters: Hyperparameters = Hyperparameters()
    settings: dict[str, Any] = pydantic.Field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        """For `train(task, out, **recipe.options)`."""
        return self.model_dump(exclude_defaults=True, include=set(Recipe.model_fields))

    def save(self, path: PathLike, force: bool = False) -> None:
        with writing(path, force) as draft:
            draft.write_text(tomli_w.dumps(self.options), encoding="utf-8")


def options_over(recipe: PathLike | None, **given: Any) -> dict[str, Any]:
    """Those of a recipe's file, replaced by each of `given` that isn't None."""
    options = Recipe.from_toml(recipe).options if recipe else {}
    return options | {name: value for name, value in given.items() if value is not None}
