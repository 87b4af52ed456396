"""Learned segmentation: labelled images, a small network, and its use on pictures and videos."""

from reeftwin.perception.prediction import Prediction, predict
from reeftwin.perception.scoring import Scores, evaluate_segmenter
from reeftwin.perception.segmenter import Segmenter, load_segmenter
from reeftwin.perception.training import train_segmenter

__all__ = [
    "Prediction",
    "Scores",
    "Segmenter",
    "evaluate_segmenter",
    "load_segmenter",
    "predict",
    "train_segmenter",
]
