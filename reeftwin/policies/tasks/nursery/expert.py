"""The scripted expert. It knows when each fragment is due, and sends whoever can take it first."""

import math

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import store
from reeftwin.policies.tasks.planar import direction, length, point
from reeftwin.policies.tasks.steering import make_for

_UNASSIGNED = -1.0
_STAND_OFF = 1.2j  # Where the second in a queue waits, in the axes of the way to the store.


@kernel
def steer(
    pose: Floats,
    motion: Floats,
    objects: Floats,
    carrying: Flags,
    due: Floats,
    ready_seconds: float,
    barriers: Floats,
    top_speed: float,
    goals: Floats,
    actions: Floats,
) -> None:
    """`due` is (world, station) in seconds. It and `goals` are scratch."""
    for world in range(len(pose)):
        depot = point(objects[world, due.shape[1]])
        for agent in range(pose.shape[1]):
            rank = length(depot - point(pose[world, agent]))
            rank = rank if carrying[world, agent] else _UNASSIGNED
            store(goals[world, agent], 0, (depot.real, depot.imag, 0.0, rank))
        while _assign(
            pose[world], objects[world], due[world], ready_seconds, top_speed, goals[world]
        ):
            pass
        make_for(goals[world], pose[world], motion[world], barriers, top_speed, actions[world])


@kernel
def _assign(
    pose: Floats, objects: Floats, due: Floats, ready_seconds: float, speed: float, goals: Floats
) -> bool:
    """Settle the earliest taking that is left. False if every vehicle has a goal."""
    chosen, served, taken, least = -1, 0, 0.0, math.inf
    for agent in range(len(pose)):
        for station in range(len(due) * (goals[agent, 3] == _UNASSIGNED)):
            travel = length(point(objects[station]) - point(pose[agent])) / speed
            if max(travel, due[station]) + travel < least:
                chosen, served, taken = agent, station, max(travel, due[station])
                least = taken + travel
    if chosen < 0:
        return False
    goal = point(objects[served])
    queueing = due[served] > ready_seconds
    if queueing:
        goal += _STAND_OFF * direction(point(objects[len(due)]) - goal)
    rank = length(goal - point(pose[chosen])) + 100.0 * queueing
    store(goals[chosen], 0, (goal.real, goal.imag, 0.01, rank))
    due[served] = taken + ready_seconds + 1e-6
    return True
