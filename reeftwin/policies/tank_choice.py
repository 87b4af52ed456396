"""Which tank a task runs in, when both the user and the twin may know one."""

from typing import NamedTuple

from reeftwin.core.files import PathLike
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.twin import Twin


class ChosenTank(NamedTuple):
    tank: Tank
    source: str | None = None
    """What to blame if the task doesn't fit in it, if not the task."""


def choose_tank(
    given: Tank | PathLike | None, twin: Twin | None, otherwise: Tank | None = None
) -> ChosenTank:
    """`given`, or else the tank that `twin` was measured in, or else `otherwise` or the default.

    A given tank is never corrected, since a flight will read the same file.
    """
    scene = twin.scene if twin else None
    if given is not None:
        chosen = ChosenTank(load_tank(given), None if isinstance(given, Tank) else str(given))
    elif scene and scene.tank:
        chosen = ChosenTank(scene.tank, "the twin's own tank, which --tank replaces")
        note(f"In the twin's own tank: {scene.tank.description()}")
    else:
        # A surface alone can't place the floor or the walls.
        return ChosenTank(load_tank(otherwise))
    if scene and (disagreement := scene.disagreement(chosen.tank)):
        note(f"{disagreement}. Going by the file.")
    return chosen
