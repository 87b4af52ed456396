import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.datasets.stretches import unusable
from reeftwin.identification.blocks import cut_blocks
from reeftwin.identification.fit import Problem
from reeftwin.identification.knowledge import Known
from reeftwin.identification.unknowns import UNDISTURBED, Unknowns
from reeftwin.twin import load_twin
from tests.support import POSE, rotations

POSES_ONLY = ("pose", "pwm")
VEHICLE = load_twin().with_parameters(
    added_mass=(9, 12, 20),
    linear_drag=(8, 8, 15),
    quadratic_drag=(60, 100, 90),
    linear_spin_drag=(0.7, 0.7, 0.3),
    munk=0.3,
    net_buoyancy=1.0,
    buoyancy_centre=(0, 0, 0.02),
    marker_offset=(0.05, 0, 0.1),
)


def noisy(log, seed=0, metres=0.002, radians=0.004):
    rng, log = np.random.default_rng(seed), log.copy()
    log[POSE[:3]] += rng.normal(0, metres, (len(log), 3))
    shaken = rotations(log[POSE[3:]]) * Rotation.from_rotvec(rng.normal(0, radians, (len(log), 3)))
    log[POSE[3:]] = shaken.as_quat(scalar_first=True)
    return log


def problem_of(runs, twin=None, structure=UNDISTURBED, **known):
    blocks = cut_blocks(runs, [unusable(run) for run in runs])
    prior = Known(**known).applied_to(twin or load_twin())
    return Problem.of(structure, Unknowns(prior, len(runs), "velocity" in runs[0].streams), blocks)
