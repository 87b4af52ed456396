"""Light and water: what turns a shape's colour into the camera's."""

import numpy as np

from reeftwin.core.arrays import Records

OPTICS = np.dtype(
    [
        ("attenuation", float, 3),  # Of red, green and blue, for each metre.
        ("veil", float, 3),  # The colour that water of any great depth scatters back.
        ("light", float, 3),  # Its colour and strength.
        ("sun", float, 3),  # A unit vector towards it.
        ("ambient", float),  # The share of it that comes from all around.
    ],
    align=True,
)
"""At r metres a surface's lit colour counts exp(−attenuation · r), and the veil the rest."""

_ABSORPTION = np.array([0.28, 0.06, 0.02])  # About pure water's, for each metre.
_VEIL = np.array([0.08, 0.36, 0.45])


def clear_water(count: int = 1) -> Records:
    optics = np.zeros(count, OPTICS)
    optics["attenuation"], optics["veil"] = _ABSORPTION + 0.04, _VEIL
    optics["light"], optics["sun"], optics["ambient"] = 1.15, (0.36, 0.48, 0.8), 0.55
    return optics


def random_water(count: int, rng: np.random.Generator) -> Records:
    """From a clear tank to a murky one, under light of any usual strength, tint and direction."""
    optics = np.zeros(count, OPTICS)
    scattering = 0.02 * 15 ** rng.random((count, 1))
    optics["attenuation"] = _ABSORPTION * rng.uniform(0.7, 1.3, (count, 3)) + scattering
    optics["light"] = rng.uniform(0.7, 1.35, (count, 1)) * rng.uniform(0.88, 1.12, (count, 3))
    optics["veil"] = _VEIL * optics["light"] * rng.uniform(0.7, 1.3, (count, 3))
    sun = np.column_stack([rng.uniform(-0.8, 0.8, (count, 2)), np.ones(count)])
    optics["sun"] = sun / np.linalg.norm(sun, axis=1, keepdims=True)
    optics["ambient"] = rng.uniform(0.35, 0.75, count)
    return optics
