"""A segmentation network's classes, in place of the true ones that a policy was trained on."""

from collections.abc import Callable

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.perception.pictures import resized_labels
from reeftwin.perception.segmenter import Segmenter, load_segmenter
from reeftwin.policies.policy import Policy
from reeftwin.policies.sight import Sight
from reeftwin.twin.camera import CLASSES, Camera
from reeftwin.twin.plant import WorldState


def segmenter_for(policy: Policy, model: Segmenter | PathLike) -> Segmenter:
    """Open `model`, if it can tell what `policy` looks for."""
    if not (policy.info.vision and policy.info.vision.groups):
        raise ReeftwinError(
            f"this policy observes the {policy.info.obs}; --perception is for one that was trained "
            "with --obs segmentation or --obs classes"
        )
    segmenter = load_segmenter(model)
    known = set(segmenter.info.classes)
    for group in policy.info.vision.groups:
        if known.isdisjoint(group):
            raise ReeftwinError(
                f"the policy needs the class {' or '.join(group)}, and the segmentation model has "
                f"only {', '.join(segmenter.info.classes[1:])}"
            )
    return segmenter


def perceive_with(
    sight: Sight, segmenter: Segmenter, pictures: Callable[[], np.ndarray] | None = None
) -> None:
    """The network gets drawn images, or else real `pictures`, shaped (agent, row, column, 3)."""
    own, side = sight.camera.settings, segmenter.info.pixels
    camera = Camera(sight.camera.shapes, own.model_copy(update={"width": side, "height": side}))
    names = segmenter.info.classes
    ours = np.array([CLASSES.index(name) if name in CLASSES else 0 for name in names], np.uint8)

    def classify(state: WorldState, worlds: Ints) -> np.ndarray:
        colour = pictures()[None] if pictures else sight.images(state, worlds, camera).colour
        return ours[resized_labels(segmenter.segment(colour), own.height, own.width)]

    sight.classify = classify
