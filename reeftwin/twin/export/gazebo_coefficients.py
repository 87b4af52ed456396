"""A twin's forces as the coefficients of Gazebo's Hydrodynamics plugin.

The plugin adds each coefficient times the velocities in its name to the force or moment that it
starts with: `mUabsQ` is pitch moment for a unit of u |q|. So drag is negative.
"""

import itertools

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.twin.export.quantities import drags
from reeftwin.twin.twin import Twin

_LOADS, _VELOCITIES = "xyzkmn", "UVWPQR"


def drag_coefficients(twin: Twin) -> dict[str, float]:
    """The plugin has no |v + δ|, where δ is what turning adds to the flow at a drag centre.

    (v + δ)|v + δ| becomes v|v| + 2δ|v| + δ|δ|, which is exact while v and δ have one sign.
    """
    linear, quadratic = np.zeros((6, 6)), np.zeros((6, 6, 6))
    for own, drag in enumerate(drags(twin)):
        lever = np.where(np.arange(6) == own, 0.0, drag.axis)
        products = np.outer(lever, np.abs(lever))
        products[:, own] = drag.axis + lever
        linear -= drag.linear * np.outer(drag.axis, drag.axis)
        quadratic -= drag.quadratic * np.multiply.outer(drag.axis, products)
    return _named(linear, "{}{}") | _named(quadratic, "{}{}abs{}")


def munk_coefficients(twin: Twin) -> dict[str, float]:
    """What takes an ideal fluid's Coriolis terms, which the physics engine adds, to the twin's."""
    added = twin.record["added_mass"]
    momenta = (twin.record["munk"] - 1) * np.diag(added - added.mean())
    products = np.zeros((6, 6, 6))
    for along, other in itertools.permutations(range(3), 2):
        turned = np.cross(momenta[along], np.eye(3)[other])
        products[:3, along, 3 + other] += turned
        products[3:, min(along, other), max(along, other)] += turned
    return _named(products, "{}{}{}")


def _named(coefficients: Floats, pattern: str) -> dict[str, float]:
    return {
        pattern.format(_LOADS[load], *(_VELOCITIES[each] for each in velocities)): float(value)
        for (load, *velocities), value in np.ndenumerate(coefficients)
        if value
    }
