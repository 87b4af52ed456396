"""The one camera: colour, depth and class, for many worlds at once and without OpenGL."""

from reeftwin.twin.camera.casting import Images
from reeftwin.twin.camera.optics import clear_water, random_water
from reeftwin.twin.camera.shapes import CLASSES, shapes_of
from reeftwin.twin.camera.viewing import Camera, CameraSettings, in_view

__all__ = [
    "CLASSES",
    "Camera",
    "CameraSettings",
    "Images",
    "clear_water",
    "in_view",
    "random_water",
    "shapes_of",
]
