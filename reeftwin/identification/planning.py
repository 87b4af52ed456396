"""`design`: the manoeuvre that is expected to improve a twin's predictions most.

The plan grows by one piece at a time. Each is bred from candidates that are flown on the twin, and
the one that keeps within the limits and leaves the least prediction variance is kept.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from reeftwin.core.arrays import Floats, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output
from reeftwin.core.frames import heading_of
from reeftwin.core.progress import note, progress
from reeftwin.core.tank import Tank, load_tank
from reeftwin.identification.belief import Belief
from reeftwin.identification.candidates import (
    LEAST_CLEARANCE,
    PIECE_STEPS,
    Rehearsal,
    crossed,
    random_pieces,
)
from reeftwin.identification.open_water import Shots
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.coasting import cautious
from reeftwin.twin.parameters import NAMES
from reeftwin.twin.plan import PLANNED, STEP_SECONDS, Plan, Step, clearance, cruising_height
from reeftwin.twin.standing import LEARNED

DEFAULT_SECONDS = 60.0
SECONDS_LIMITS = (3.0, 600.0)

_CANDIDATES = 64
_GENERATIONS = 8
_PARENTS = 6
_USUAL_EFFORTS = np.linspace(0, 0.6, _CANDIDATES)[:, None, None]


def design(
    twin: Twin | PathLike,
    out: PathLike | None = None,
    *,
    tank: Tank | PathLike | None = None,
    seconds: float = DEFAULT_SECONDS,
    seed: int = 0,
    force: bool = False,
) -> Plan:
    """Plan about `seconds` of flight in `tank`, by default the twin's own, and save it at `out`."""
    if out is not None:
        check_output(out, force)
    if not SECONDS_LIMITS[0] <= seconds <= SECONDS_LIMITS[1]:
        raise ReeftwinError("a plan lasts from {:g} to {:g} s".format(*SECONDS_LIMITS))
    twin = load_twin(twin)
    basin = load_tank(tank or (twin.scene.tank if twin.scene else None))
    note(f"For a tank of {basin.description()}")
    start, rng = _starting_place(basin), np.random.default_rng(seed)
    centred = cautious(twin).with_parameters(marker_offset=(0, 0, 0), velocity_offset=(0, 0, 0))
    pieces = round(seconds / (PIECE_STEPS * STEP_SECONDS))
    steps: list[Step] = []

    with threadpool_limits(1), progress("Designing", pieces) as advance:
        rehearsal = Rehearsal(centred, basin, start, _CANDIDATES)
        belief = Belief(centred, _usual_motion(centred, basin, start, rng))
        before, variance = np.diag(belief.covariance), belief.prediction_variance(belief.covariance)
        for _ in range(pieces):
            steps += _next_piece(rehearsal, belief, start[2], rng)
            advance()

    shares = np.sqrt(np.diag(belief.covariance) / before).round(3).tolist()
    plan = Plan(
        made_by=Provenance(command="design", inputs={f"twin {twin.name}": twin.digest}, seed=seed),
        variance_left=float(belief.prediction_variance(belief.covariance) / variance),
        narrowing={
            name: share
            for name, share in zip(belief.names, shares, strict=True)
            if not LEARNED[NAMES.index(name)]
        },
        twin=twin.model_copy(update={"scene": None, "history": None}),
        steps=tuple(steps),
    )
    if out is not None:
        plan.save(out, force)
    return plan


def _next_piece(
    rehearsal: Rehearsal, belief: Belief, height: float, rng: np.random.Generator
) -> list[Step]:
    efforts = np.linspace(0, 1, _CANDIDATES)[:, None, None]
    pieces = random_pieces(_CANDIDATES, height, efforts, rng)
    stops = np.zeros_like(pieces)
    stops["height"] = height
    pieces[0] = stops[0]
    for generation in range(_GENERATIONS):
        flown = rehearsal.fly(pieces)
        # A piece must leave the vehicle able to stop, so that the next one always has that choice.
        excess = flown.excess + rehearsal.fly(stops, after=flown).excess
        within = np.flatnonzero(excess == excess.min())
        covariances = belief.after(flown.shots.only(within))
        order = np.argsort(belief.prediction_variance(covariances))
        if generation < _GENERATIONS - 1:
            parents = pieces[within[order[:_PARENTS]]]
            pieces = crossed(parents, random_pieces(_CANDIDATES, height, 1.0, rng), rng)
    best = within[order[0]]
    if flown.excess[best] > 0.5:
        raise ReeftwinError("the autopilot can't keep this twin within the limits; fit it again")
    rehearsal.keep(rehearsal.fly(pieces), best)
    belief.covariance = covariances[order[0]]
    return _steps(pieces[best], flown.shots.check_poses[best])


def _steps(piece: Records, poses: Floats) -> list[Step]:
    return [
        Step(
            position=pose[:3].round(3).tolist(),
            heading=round(float(heading_of(pose)), 3),
            **{name: setpoint[name].round(3).tolist() for name in PLANNED},
        )
        for setpoint, pose in zip(piece, poses, strict=True)
    ]


def _usual_motion(twin: Twin, tank: Tank, start: Floats, rng: np.random.Generator) -> Shots:
    """What the twin should predict: courses as a policy flies them, with some moderate pushes."""
    rehearsal = Rehearsal(twin, tank, start, _CANDIDATES)
    first, second = (random_pieces(_CANDIDATES, start[2], _USUAL_EFFORTS, rng) for _ in range(2))
    return rehearsal.fly(second, after=rehearsal.fly(first)).shots  # So that it starts under way.


def _starting_place(tank: Tank) -> Floats:
    """The most central of the places with the most room."""
    usable = tank.usable
    axes = [np.linspace(*usable.x, 41), np.linspace(*usable.y, 41), [cruising_height(tank)]]
    places: Floats = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    room = clearance(places, tank)
    if room.max() < LEAST_CLEARANCE + 0.02:
        raise ReeftwinError(
            f"the tank leaves {max(room.max(), 0):.2f} m around the vehicle, and a plan needs over "
            f"{LEAST_CLEARANCE:g} m; fly the default manoeuvre"
        )
    return places[np.argmax(room - 0.01 * np.linalg.norm(places - places.mean(axis=0), axis=1))]
