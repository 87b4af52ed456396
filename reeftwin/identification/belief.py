"""What is known of a twin's parameters, and what a piece of flight would add to it."""

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.workers import core_count
from reeftwin.identification.blocks import FREE_START, LOGGED_START, Block
from reeftwin.identification.fit import Linear, Problem
from reeftwin.identification.knowledge import Known
from reeftwin.identification.open_water import START_SIZE, Shots
from reeftwin.identification.unknowns import PARAMETER_COUNT, UNDISTURBED, Unknowns
from reeftwin.twin import Twin
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.parameters import NAMES, elements_of, standardise
from reeftwin.twin.thrusters import installed_thrust

_TYPICAL_NOISE = (0.01, 0.02)  # For a twin that was never fitted; see `Ensemble.noise`.
# Wash and the commands' timing disturb a vehicle in proportion to its thrust. In newtons, summed
# over the motors: where they match the tracking's noise, and the default manoeuvre's mean.
_NOISY_LOAD, _USUAL_LOAD = 50.0, 25.0


class Belief:
    """`covariance` is over the parameters `names`, in standardised coordinates."""

    def __init__(self, twin: Twin, usual_motion: Shots) -> None:
        """Predictions count as they are on `usual_motion`."""
        unknowns = Unknowns(Known().applied_to(twin), runs=1)
        free = unknowns.free_in(UNDISTURBED)
        if twin.ensemble:
            varied = np.ptp(twin.members, axis=0) > 0
            free[:PARAMETER_COUNT] = varied & ~elements_of("velocity_offset")
        self.names = [NAMES[index] for index in np.flatnonzero(free)]
        self._vehicle = twin.vector
        self._problem = Problem(unknowns, (), free, unknowns.centre, worth=1.0)
        self._weights = 1 / np.square(twin.ensemble.noise if twin.ensemble else _TYPICAL_NOISE)

        usual = Block(0, LOGGED_START, usual_motion, 0.0)
        self.covariance = self._of_members(twin, usual) if twin.ensemble else np.eye(free.sum())
        # As in the gap: the pose 2 s after a known start. Position and attitude count alike.
        self._importance = np.zeros_like(self.covariance)
        at_horizon = np.isclose(usual_motion.check_steps * TIME_STEP, LOGGED_START.seconds)
        for kind in np.eye(2):
            grams = self._grams(usual, at_horizon[..., None] * kind)
            # Calm windows count nearly as much as lively ones, as they do in a median.
            variances = np.sum(grams * self.covariance, axis=(1, 2))
            weights = 1 / (variances + variances.mean() + 1e-30)
            self._importance += np.tensordot(weights, grams, 1)

    def after(self, shots: Shots) -> Floats:
        """The covariance that each window would leave, fitted with the twin's usual noise."""

        def covariances(block: Block) -> Floats:
            thrusts = installed_thrust(self._vehicle, block.shots.pwm[:, -block.shots.steps :])
            load = np.abs(thrusts).sum(axis=2).mean(axis=1)
            trust = (1 + (_USUAL_LOAD / _NOISY_LOAD) ** 2) / (1 + (load / _NOISY_LOAD) ** 2)
            information = self._grams(block, self._weights) * trust[:, None, None]
            gain = np.eye(len(self.names)) + self.covariance @ information
            return np.linalg.solve(gain, self.covariance)

        parts = np.array_split(np.arange(len(shots.pwm)), min(core_count(), len(shots.pwm)))
        blocks = [Block(0, FREE_START, shots.only(part), 0.0) for part in parts]
        return np.concatenate(self._problem.on(blocks).each(covariances))

    def prediction_variance(self, covariances: Floats) -> Floats:
        return np.sum(covariances * self._importance, axis=(-2, -1))

    def _grams(self, block: Block, weights: Floats) -> Floats:
        """(window, parameter, parameter): each window's Jacobian times its transpose."""
        jacobian = self._linear(block, weights).jacobian
        jacobian = jacobian.reshape(len(self.names), len(block), -1).swapaxes(0, 1)
        return jacobian @ jacobian.mT

    def _linear(self, block: Block, weights: Floats) -> Linear:
        problem = self._problem
        return problem.linear(block, problem.parked, np.zeros((len(block), START_SIZE)), weights)

    def _of_members(self, twin: Twin, usual: Block) -> Floats:
        """The members lie on curved ridges, whose bend a linear model would take for doubt.

        So each stands for the offset that, by the Jacobian, predicts what the member does.
        """
        problem, linear = self._problem, self._linear(usual, self._weights)
        points = np.tile(problem.parked, (len(twin.members), 1))
        points[:, problem.free] = standardise(twin.members)[:, problem.free[:PARAMETER_COUNT]]
        offsets = (points - problem.parked)[:, problem.free]
        errors = problem.errors(usual, points, np.zeros((len(usual), START_SIZE)), self._weights)
        bend = errors.reshape(len(points), -1) - linear.errors - offsets @ linear.jacobian
        hessian = linear.slope.hessian + np.eye(len(self.names))
        offsets += np.linalg.solve(hessian, linear.jacobian @ bend.T).T
        return offsets.T @ offsets / len(offsets)
