"""Which tank a task runs in, when both the user and the twin may know one."""

from typing import Any, NamedTuple

from reeftwin.core.files import PathLike
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.tasks import require_vehicles, task_named
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings
from reeftwin.twin.sensors import NO_NOISE


class ChosenTank(NamedTuple):
    tank: Tank
    source: str | None = None
    """What to blame if the task doesn't fit in it, if not the task."""


def choose_tank(given: Tank | PathLike | None, twin: Twin | None, setup: Setup) -> ChosenTank:
    """`given`, or else the tank that `twin` was measured in, or else the `setup`'s.

    A given tank is never corrected, since a flight will read the same file. The twin's grows to
    give each of several agents as much room as one has.
    """
    scene, agents = twin.scene if twin else None, setup.settings["agents"]
    if given is not None:
        require_vehicles(setup.task, "--tank")
        chosen = ChosenTank(load_tank(given), None if isinstance(given, Tank) else str(given))
    elif scene and scene.tank and not task_named(setup.task).FISH:
        tank = scene.tank.enlarged(agents) if agents > 1 else scene.tank
        chosen = ChosenTank(tank, "the twin's own tank, which --tank replaces")
        note(f"In the twin's own tank{', enlarged' * (agents > 1)}: {tank.description()}")
    else:
        # A surface alone can't place the floor or the walls.
        return ChosenTank(setup.tank)
    if scene and (disagreement := scene.disagreement(chosen.tank)):
        note(f"{disagreement}. Going by the file.")
    return chosen


def tank_going_on(
    given: Tank | PathLike | None, twin: Twin, trained_on: Twin, setup: Setup
) -> ChosenTank:
    """For a trained policy: its own, unless one is `given` or `twin` brings a new one."""
    # Training has already chosen between its own twin's tank and the user's.
    # Nor does the tank where a twin was measured replace a site at sea.
    at_sea = setup.tank.seabed or setup.tank.current
    settled = given is None and (twin.scene == trained_on.scene or at_sea)
    return choose_tank(given, None if settled else twin, setup)


def setup_for(
    task: str,
    twin: Twin,
    tank: Tank | PathLike | None = None,
    settings: dict[str, Any] | None = None,
    obs: str = "state",
    camera: CameraSettings | None = None,
) -> Setup:
    setup = Setup.create(task, None, settings, obs, camera)
    chosen = choose_tank(tank, twin, setup)
    return setup.model_copy(update={"tank": chosen.tank})


def setup_in(trained: Setup, tank: Tank, quietly: bool = False) -> Setup:
    """The policy's task, with this tank's walls and water, and as many objects as it holds."""
    missing = set(load_tank(trained.make_task(1).scene.tank).obstacles) - set(tank.obstacles)
    if missing and not quietly:
        note(
            f"The policy was trained among {len(missing)} obstacles that this tank's file lacks. "
            "The fence keeps off only those in the file."
        )
    kinds = (tank.bodies.keys() | tank.objects.keys()) - {"vehicle"}
    counts = {kind: len(tank.names_of(kind)) + len(tank.objects.get(kind, ())) for kind in kinds}
    settings = trained.settings | {"reef": False, "current": 0.0}
    settings |= task_named(trained.task).settings_for(counts, trained.options.agents)
    return trained.model_copy(update={"tank": tank, "settings": settings, "noise": NO_NOISE})
