"""The coral task with a working gripper.

The vehicle cruises high enough to carry a coral over the bucket's rim, and stoops of its own accord
while its empty fingers are near a healthy one. The policy must wait for both, and work the fingers.
"""

import math

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp, quaternion, rotate
from reeftwin.policies.tasks.coral.expert import off_vehicles
from reeftwin.policies.tasks.coral.rules import Floor, Score, nearest_goal
from reeftwin.policies.tasks.planar import direction, heading, length, nearest, point
from reeftwin.policies.tasks.readings import put, put_close_up
from reeftwin.policies.tasks.steering import FORESIGHT
from reeftwin.twin.gripper import GRASP_REACH, GRASPING, JAWS, LOADS, NOTHING, Grasp
from reeftwin.twin.models import BUCKET_HEIGHT, BUCKET_RADIUS, CORAL_RADIUS

LIFT = 0.3
"""Above the task's altitude, to cruise."""
STOOPING_ALTITUDE = LOADS["healthy_coral"].grasp_height + 0.01 - JAWS[2]
MOUTH = 0.1
"""A coral that sinks past the rim within this of the bucket's axis is delivered."""
READINGS = 6

STANCE = np.dtype(
    [("stooping", bool), ("scraping", bool), ("scraped", bool), ("held", np.int64), ("dip", float)]
)

_GRASP_HEIGHT = LOADS["healthy_coral"].grasp_height
_STOOP_WITHIN = 0.3
_SLOWING_WITHIN, _ARRIVAL_GAIN, _WAITING_DISTANCE = 0.45, 1.3, 0.38


@kernel
def jaws_of(pose: Floats) -> tuple[complex, float]:
    """Their place and their height."""
    x, y, z = rotate(quaternion(pose, 3), JAWS)
    return point(pose) + complex(x, y), pose[2] + z


@kernel
def apply_rules(
    pose: Floats,
    objects: Floats,
    floor: Floor,
    grasp: Grasp,
    score: Score,
    dropped_by: Ints,
    stances: Records,
    events: Records,
    delivered: Flags,
) -> None:
    """After `rules.apply_rules`. `dropped_by` is the agent that let each sinking coral go."""
    corals = score.taken.shape[1]
    for world, agent in np.ndindex(stances.shape):
        at = world, agent
        stance, event = stances[at], events[at]
        held = grasp.held[at] if grasp.held[at] < corals else NOTHING
        if stance.held not in (NOTHING, held):
            dropped_by[world, stance.held] = agent
        if held not in (NOTHING, stance.held):
            event.pick += dropped_by[world, held] == NOTHING  # Catching it again earns nothing.
            score.taken[world, held], dropped_by[world, held] = True, NOTHING
        stance.held, score.carrying[at] = held, held != NOTHING

        scraping = False
        if held != NOTHING:
            away, over_rim = _from_bucket(objects[world, held], floor.buckets[at])
            scraping = away < BUCKET_RADIUS + CORAL_RADIUS and over_rim < 0.0
        stance.scraped, stance.scraping = scraping and not stance.scraping, scraping
        near = nearest(floor.healthy[at], jaws_of(pose[at])[0])[1] < _STOOP_WITHIN
        stance.stooping = near and held == NOTHING

        for coral in range(corals):
            if dropped_by[world, coral] != agent:
                continue
            away, over_rim = _from_bucket(objects[world, coral], floor.buckets[at])
            if away <= MOUTH and over_rim <= 0.0:
                event.deliver += 1.0
                score.delivered[world] += 1
                delivered[world, coral], dropped_by[world, coral] = True, NOTHING
            elif not grasp.sinking[world, coral]:
                event.pick -= 1.0
                score.taken[world, coral], dropped_by[world, coral] = False, NOTHING


@kernel
def _from_bucket(base: Floats, buckets: Floats) -> tuple[float, float]:
    """How far `base` is from the nearest one's axis, and how far over its rim."""
    away, over_rim = math.inf, math.inf
    for index in range(len(buckets)):
        distance = length(point(buckets[index]) - point(base))
        if distance < away:
            away, over_rim = distance, base[2] - buckets[index, 2] - BUCKET_HEIGHT
    return away, over_rim


@kernel
def _goal(pose: Floats, things: Floats, carrying: bool, hang: float) -> tuple[complex, float]:
    """From the jaws to the nearest of `things`, and how much higher they are than they need be."""
    jaws, height = jaws_of(pose)
    offset, spare = complex(math.inf, 0.0), 0.0
    for index in range(len(things)):
        if length(point(things[index]) - jaws) < length(offset):
            offset = point(things[index]) - jaws
            spare = (
                height - things[index, 2] - (BUCKET_HEIGHT + hang if carrying else _GRASP_HEIGHT)
            )
    return offset, spare


@kernel
def observe(pose: Floats, floor: Floor, carrying: Flags, grasp: Grasp, out: Floats) -> None:
    """Fill the last `READINGS` of each row."""
    start = out.shape[2] - READINGS
    for at in np.ndindex(carrying.shape):
        things = floor.buckets[at] if carrying[at] else floor.healthy[at]
        offset, spare = _goal(pose[at], things, bool(carrying[at]), float(grasp.hang[at]))
        if math.isfinite(offset.real):
            put_close_up(out[at], start, offset * heading(pose[at]).conjugate())
        put(
            out[at],
            start + 3,
            complex(math.tanh(8.0 * spare), 3.0 * spare),
            float(grasp.opening[at]),
        )


@kernel
def finish(
    pose: Floats,
    motion: Floats,
    floor: Floor,
    carrying: Flags,
    grasp: Grasp,
    top_speed: float,
    actions: Floats,
) -> None:
    """Change the expert's `actions` near each goal: stop over it, and close or open."""
    for at in np.ndindex(carrying.shape):
        loaded, action = bool(carrying[at]), actions[at]
        things = floor.buckets[at] if loaded else floor.healthy[at]
        offset, spare = _goal(pose[at], things, loaded, float(grasp.hang[at]))
        if loaded:
            action[3] = -1.0 if length(offset) < 0.6 * MOUTH and spare > 0.0 else 1.0
        else:
            over = length(offset) < 0.7 * GRASP_REACH[0] and spare < GRASP_REACH[2] + 0.02
            action[3] = 1.0 if over and grasp.opening[at] > GRASPING else -1.0
        if not math.isfinite(offset.real):
            continue
        # Until its load will clear the rim, it keeps off the bucket.
        way = length(offset) - (_WAITING_DISTANCE if loaded and spare < 0.0 else 0.0)
        wanted = direction(offset) * way - point(motion[at]) * FORESIGHT
        wanted *= heading(pose[at]).conjugate() * _ARRIVAL_GAIN / top_speed
        course = complex(action[0], action[1])
        if way < _SLOWING_WITHIN:
            share = clamp(2.0 * way / _SLOWING_WITHIN - 0.6, 0.0, 1.0)
            course = share * course * min(length(wanted), 1.0) + (1.0 - share) * wanted
            to_world = heading(pose[at]) * top_speed
            course = off_vehicles(course * to_world, at, pose, floor, carrying) / to_world
            action[0], action[1], action[2] = course.real, course.imag, action[2] * share


@kernel
def over_bucket(pose: Floats, floor: Floor, over: Flags) -> None:
    for at in np.ndindex(over.shape):
        over[at] = nearest_goal(floor, at, True, jaws_of(pose[at])[0])[1] < 0.6 * MOUTH
