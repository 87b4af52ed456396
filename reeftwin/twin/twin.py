"""A twin: one vehicle's parameters, and where they came from."""

import difflib
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pydantic

from reeftwin.core.ardusub import Frame
from reeftwin.core.arrays import Floats, Record
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Document, PathLike, Provenance, writing
from reeftwin.core.shown import Shown
from reeftwin.twin.ensemble import Ensemble
from reeftwin.twin.history import History
from reeftwin.twin.measured_scene import MeasuredScene
from reeftwin.twin.parameters import LOWER, PARAMETERS, UPPER, VEHICLE, Value, as_records

if TYPE_CHECKING:
    import pandas as pd

    from reeftwin.core.pages import Section


class Twin(Document, Shown):
    """The contents of a twin file. A parameter that is left out has its default."""

    KIND = "twin"

    name: str
    frame: Frame = "heavy"
    parameters: dict[str, Value] = pydantic.Field(default={}, validate_default=True)
    simulated: bool = False
    """Whether it was fitted to simulated runs."""
    configuration: str | None = None
    """That of the runs that it was fitted to, if they named one."""
    fitted_on: tuple[str, ...] = ()
    """The digests of the runs that it, or a twin that it continues, was fitted to."""
    made_by: Provenance | None = None
    scene: MeasuredScene | None = pydantic.Field(default=None, repr=False)
    """What its runs showed of the tank."""
    history: History | None = pydantic.Field(default=None, repr=False)
    ensemble: Ensemble | None = pydantic.Field(default=None, repr=False)

    @pydantic.field_validator("parameters")
    @classmethod
    def _complete(cls, given: dict[str, Value]) -> dict[str, Value]:
        declared = {parameter.name: parameter for parameter in PARAMETERS}
        for name, value in given.items():
            if name not in declared:
                nearest = difflib.get_close_matches(name, declared, n=1, cutoff=0)[0]
                raise ValueError(f"unknown parameter {name!r}; the nearest is {nearest!r}")
            parameter = declared[name]
            low, high = parameter.bounds
            if np.shape(value) != np.shape(parameter.default):
                raise ValueError(f"{name} takes {', '.join(parameter.components) or 'one number'}")
            if np.min(value) < low or np.max(value) > high:
                raise ValueError(f"{name} is {value}, outside {low} to {high} {parameter.unit}")
        return {name: _plain(given.get(name, each.default)) for name, each in declared.items()}

    @property
    def vector(self) -> Floats:
        """The parameters as one flat vector, in the order of `parameters.NAMES`."""
        return np.hstack(list(self.parameters.values()))

    @property
    def record(self) -> Record:
        """The parameters as kernels read them."""
        return self.vector.view(VEHICLE)[0]

    @property
    def members(self) -> Floats:
        """The vector of each vehicle in the ensemble, or just the twin's if it has none."""
        if self.ensemble is None:
            return self.vector[None]
        return np.clip(self.vector + self.ensemble.offset_vectors(), LOWER, UPPER)

    @property
    def digest(self) -> str:
        """A SHA-256 of the vehicle itself, whatever its name."""
        return hashlib.sha256(self.frame.encode() + self.vector.tobytes()).hexdigest()

    def has_measured(self, *names: str) -> bool:
        """Whether a fit determined all of these parameters, or those whose names start so."""
        if self.made_by is None or self.ensemble is None:
            return self.made_by is not None
        vague = (*self.ensemble.undetermined, *self.ensemble.weakly_determined)
        return not any(name.startswith(names) for name in vague)

    def with_parameters(self, **parameters: Value) -> Self:
        """A copy with some parameters changed."""
        values = {**dict(self), "parameters": {**self.parameters, **parameters}}
        return self.checked(values, "")

    def with_vector(self, vector: Floats) -> Self:
        record = as_records(np.ascontiguousarray(vector))
        return self.with_parameters(**{name: _plain(record[name]) for name in self.parameters})

    def to_frame(self) -> pd.DataFrame:
        """By parameter: `value`, the 95% interval's `low` and `high`, `unit` and `standing`."""
        from reeftwin.twin.standing import parameter_frame  # It builds on this module.

        return parameter_frame(self)

    def sections(self) -> list[Section]:
        from reeftwin.twin.sections import twin_sections

        return list(twin_sections(self))

    def save(self, path: PathLike, force: bool = False) -> None:
        with writing(path, force) as draft:
            self.write(draft)


def _plain(value: Value) -> Value:
    numbers = np.asarray(value, dtype=float)
    return tuple(numbers.tolist()) if numbers.ndim else float(numbers)


DEFAULT_TWIN = "von-benzon"
BUILT_IN = {
    DEFAULT_TWIN: Twin(name=DEFAULT_TWIN),
    "wu": Twin(
        name="wu",
        parameters={
            "mass": 11.5,
            "inertia": (0.16, 0.16, 0.16),
            "added_mass": (5.5, 12.7, 14.57),
            "added_inertia": (0.12, 0.12, 0.12),
            "linear_drag": (4.03, 6.22, 5.18),
            "quadratic_drag": (18.18, 21.66, 36.99),
            "linear_spin_drag": (0.07, 0.07, 0.07),
            "quadratic_spin_drag": (1.55, 1.55, 1.55),
            "net_buoyancy": 1.985,
            "buoyancy_centre": (0, 0, 0.02),
        },
    ),
}


def load_twin(twin: Twin | PathLike | None = None, frame: Frame = "heavy") -> Twin:
    """Open a twin file or a built-in twin, by default `von-benzon`, which gets `frame`."""
    if isinstance(twin, Twin):
        return twin
    name = DEFAULT_TWIN if twin is None else str(twin)
    if name in BUILT_IN:
        return BUILT_IN[name].model_copy(update={"frame": frame})
    if not Path(name).exists():
        raise ReeftwinError(f"{name}: no such twin file; the built-in ones: {', '.join(BUILT_IN)}")
    return Twin.read(name)
