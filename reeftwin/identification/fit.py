"""Bounded least squares on prediction windows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import dot, quaternion, scale, store, subtract, turn_between, vector
from reeftwin.core.workers import in_threads
from reeftwin.identification.knowledge import Prior
from reeftwin.identification.open_water import predict
from reeftwin.identification.windows import Windows
from reeftwin.twin.parameters import LOWER, UPPER, VEHICLE, standardise, unstandardise
from reeftwin.twin.thrusters import MOUNTS

_DIFFERENCE_STEP = 1e-5
_SMALLEST_SCALE = 1e-4  # Metres or radians: exact data must not divide by zero.
_LARGEST_ERROR = 100.0  # Stands in for a prediction that diverged.


@dataclass(frozen=True)
class Fit:
    vector: Floats
    """All of the parameters, fitted or not."""
    loss: float


class Problem:
    """The parameters that best predict `windows`, given the `prior`.

    The unknowns are standardised, and each prior is one more residual. An error e at a check costs
    log(1 + |e|² / s²), with s the median error there: outliers pull less the further out they are.
    """

    def __init__(self, prior: Prior, windows: Windows, independence: float) -> None:
        """`independence` is how many independent observations one window is worth."""
        self._windows = windows
        self._mounts = MOUNTS[prior.twin.frame]
        self._prior = prior.twin.vector
        self._free = prior.free
        self._widths = prior.widths[prior.free]
        self._centre = standardise(self._prior)[self._free]
        self._bounds = standardise(LOWER)[self._free], standardise(UPPER)[self._free]
        self._weight = independence / len(windows.check_steps)

    def solve(self, start: Floats, evaluations: int, tolerance: float = 1e-3) -> Fit:
        """Descend from the parameter vector `start`, with the errors' scales as they are there."""
        scales = self._scales(start)
        solution = least_squares(
            lambda unknowns: self._residuals(unknowns, scales),
            np.clip(standardise(start)[self._free], *self._bounds),
            jac=lambda unknowns: self._jacobian(unknowns, scales),
            bounds=self._bounds,
            x_scale=self._widths,
            ftol=tolerance,
            max_nfev=evaluations,
        )
        fitted = self._vector(solution.x)
        return Fit(fitted, self.loss(fitted))

    def loss(self, parameters: Floats) -> float:
        """The negative log posterior for each observation, with the scales at their best.

        Unlike the sum of squares, it compares fits whose errors differ in size.
        """
        sizes = np.linalg.norm(self._errors(parameters), axis=-1)
        misfit = 6 * np.nanmean(np.log(sizes + _SMALLEST_SCALE))
        observations = self._weight * sizes[..., 0].size
        prior = 0.5 * np.sum(self._surprise(standardise(parameters)[self._free]) ** 2)
        return float(misfit + prior / observations)

    def _surprise(self, unknowns: Floats) -> Floats:
        return (unknowns - self._centre) / self._widths

    def _vector(self, unknowns: Floats) -> Floats:
        coordinates = standardise(self._prior)
        coordinates[self._free] = unknowns
        return np.where(self._free, unstandardise(coordinates), self._prior)

    def _errors(self, parameters: Floats) -> Floats:
        """(window, check, 2, 3): the position and the attitude error; NaN where unmeasured."""
        predicted = predict(parameters.view(VEHICLE)[0], self._mounts, self._windows)
        errors = np.empty((*predicted.shape[:2], 2, 3))
        _pose_errors(predicted, self._windows.check_poses, errors)
        return errors

    def _scales(self, parameters: Floats) -> Floats:
        sizes = np.ma.masked_invalid(np.linalg.norm(self._errors(parameters), axis=-1))
        return np.maximum(np.ma.median(sizes, axis=0).filled(1.0), _SMALLEST_SCALE)

    def _residuals(self, unknowns: Floats, scales: Floats) -> Floats:
        errors = self._errors(self._vector(unknowns))
        _soften(errors, scales, self._weight)
        return np.concatenate([errors.ravel(), self._surprise(unknowns)])

    def _jacobian(self, unknowns: Floats, scales: Floats) -> Floats:
        inwards = np.where(unknowns + _DIFFERENCE_STEP > self._bounds[1], -1.0, 1.0)
        steps = inwards * _DIFFERENCE_STEP
        points = [unknowns, *(unknowns + np.diag(steps))]
        base, *moved = in_threads(lambda point: self._residuals(point, scales), points)
        return ((np.array(moved) - base) / steps[:, None]).T


@kernel
def _pose_errors(predicted: Floats, measured: Floats, errors: Floats) -> None:
    for at in np.ndindex(predicted.shape[:2]):
        position = subtract(vector(predicted[at]), vector(measured[at]))
        attitude = turn_between(quaternion(measured[at], 3), quaternion(predicted[at], 3))
        if not (dot(position, position) < _LARGEST_ERROR**2 or math.isnan(measured[at][0])):
            position, attitude = (_LARGEST_ERROR, 0.0, 0.0), (math.pi, 0.0, 0.0)
        store(errors[at][0], 0, position)
        store(errors[at][1], 0, attitude)


@kernel
def _soften(errors: Floats, scales: Floats, weight: float) -> None:
    """Shrink each error until its square is twice the negative log likelihood of a Student t."""
    for at in np.ndindex(errors.shape[:3]):
        error = scale(vector(errors[at]), 1.0 / float(scales[at[1:]]))
        squared = dot(error, error) + 1e-12
        if math.isnan(squared):
            store(errors[at], 0, (0.0, 0.0, 0.0))
        else:
            store(
                errors[at], 0, scale(error, math.sqrt(6 * weight * math.log1p(squared) / squared))
            )
