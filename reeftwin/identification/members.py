"""Drawing an ensemble's members from a fit's uncertainty."""

from dataclasses import replace

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.cluster import Map
from reeftwin.identification.blocks import Block, thinned
from reeftwin.identification.fit import Estimate, Problem, bounded_solution, bounded_step
from reeftwin.identification.uncertainty import Spread
from reeftwin.identification.unknowns import PARAMETER_COUNT

MEMBERS = 128

_WINDOWS = 200
_CORRECTIONS = 3
_JOBS = 4


def draw_members(
    problem: Problem, point: Floats, spread: Spread, seed: int, run: Map = map
) -> Floats:
    """(member, parameter) vehicles around `point`, within the parameters' bounds."""
    free = problem.free & (np.arange(len(point)) < PARAMETER_COUNT)
    count, room = free.sum(), (problem.unknowns.bounds - point)[:, free]
    covariance = spread.mean_squared_error[:count, :count]
    # Centred, orthogonal draws have exactly the right mean and covariance, few as they are.
    normal = np.random.default_rng(seed).standard_normal((MEMBERS, count))
    draws = np.linalg.qr(normal - normal.mean(axis=0))[0] * np.sqrt(MEMBERS)
    # Clipping one parameter at its bound would leave those that make up for it too far out.
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    offsets = np.array([bounded_solution(whitening, draw, room) for draw in draws])

    sample = replace(problem, blocks=thinned(problem.blocks, _WINDOWS), free=free)
    estimate = sample.evaluated_at(point)
    points = np.tile(point, (MEMBERS, 1))
    points[:, free] += _bent(sample, estimate, offsets, room, run)
    return problem.unknowns.vehicles(points)


def _bent(problem: Problem, estimate: Estimate, offsets: Floats, room: Floats, run: Map) -> Floats:
    """Move each member until it changes the predictions only as much as the Jacobian says.

    What the runs leave open, such as a common scale of mass, drag and thrust, is a curved ridge.
    A draw along its tangent would be a vehicle that the runs rule out.
    """
    free, scales = problem.free, estimate.scales(problem.blocks)
    linear = dict(
        zip(
            problem.blocks,
            problem.each(lambda b: problem.linear_at(b, estimate, scales)),
            strict=True,
        )
    )
    hessian, _ = problem.total([each.slope for each in linear.values()], estimate.point)

    def pulls(drawn: Floats, moved: Floats) -> Floats:
        points = np.tile(estimate.point, (len(moved), 1))
        points[:, free] += moved

        def pull(block: Block) -> Floats:
            own, model = points[:, problem.unknowns.columns(block.run)], linear[block]
            errors = problem.errors(block, own, estimate.corrections[block], weights=model.weights)
            surplus = errors.reshape(len(own), -1) - model.errors - drawn @ model.jacobian
            return surplus @ model.jacobian.T

        return np.sum(problem.each(pull), axis=0)

    def sizes(pull: Floats) -> Floats:
        return np.sum(pull * np.linalg.solve(hessian, pull.T).T, axis=1)

    def bend(drawn: Floats) -> Floats:
        members, pull = drawn.copy(), pulls(drawn, drawn)
        for _ in range(_CORRECTIONS):
            steps = [bounded_step(hessian, p, room - m) for p, m in zip(pull, members, strict=True)]
            after = pulls(drawn, moved := members + steps)
            better = sizes(after) < sizes(pull)
            members[better], pull[better] = moved[better], after[better]
        return members

    return np.vstack(list(run(bend, np.split(offsets, _JOBS))))
