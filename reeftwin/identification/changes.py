"""Whether a run is still of the vehicle that a twin was fitted to."""

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.files import PathLike
from reeftwin.datasets import Run
from reeftwin.identification.commands import identify
from reeftwin.identification.knowledge import Known
from reeftwin.twin import Twin
from reeftwin.twin.parameters import NAMES, as_records, standardise
from reeftwin.twin.standing import LEARNED, motor_shares

CLEARLY_BETTER = 0.75
"""Times another twin's errors."""

_SURPRISING = 4.0  # Standard deviations.
_LEAST_DOUBT = 0.03  # In widths of the priors, for what neither ensemble knows that it lacks.


def moved_since(
    twin: Twin, run: Run, known: Known | PathLike | None = None
) -> dict[str, tuple[float, float]]:
    """Each parameter that has clearly changed, before and after, with the surest first.

    A twin is fitted to `run` alone. It must predict that run clearly better than `twin` does, and
    differ from it by more than their two ensembles allow. Either alone can be chance.
    """
    fresh = identify(run, start=twin.model_copy(update={"ensemble": None}), known=known, trials=1)
    before, after = fresh.gaps["fit"]
    if after.relative_to(before) > CLEARLY_BETTER:
        return {}
    old, new = _comparable(twin), _comparable(fresh.twin)
    doubt = standardise(old).var(axis=0) + standardise(new).var(axis=0) + _LEAST_DOUBT**2
    old, new = old.mean(axis=0), new.mean(axis=0)
    surprise = np.abs(standardise(new) - standardise(old)) / np.sqrt(doubt)
    surprise[LEARNED | (np.array(NAMES) == "voltage")] = 0
    moved = [index for index in np.argsort(-surprise) if surprise[index] > _SURPRISING]
    return {NAMES[index]: (float(old[index]), float(new[index])) for index in moved}


def _comparable(twin: Twin) -> Floats:
    """Its members, with each motor's gain over its fellows', which is far surer than the gain."""
    members, shares = twin.members.copy(), motor_shares(twin)
    as_records(members)["motor_gain"][:, : shares.shape[1]] = shares
    return members
