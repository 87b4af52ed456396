"""Learned segmentation and detection: labelled images, a small network, and its uses."""

from reeftwin.perception.counting import CountScores, count, evaluate_detector
from reeftwin.perception.detector import Detector, load_detector, train_detector
from reeftwin.perception.prediction import Prediction, predict
from reeftwin.perception.scoring import Scores, evaluate_segmenter
from reeftwin.perception.segmenter import Segmenter, load_segmenter
from reeftwin.perception.training import train_segmenter

__all__ = [
    "CountScores",
    "Detector",
    "Prediction",
    "Scores",
    "Segmenter",
    "count",
    "evaluate_detector",
    "evaluate_segmenter",
    "load_detector",
    "load_segmenter",
    "predict",
    "train_detector",
    "train_segmenter",
]
