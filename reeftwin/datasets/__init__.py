"""Runs on disk, and the importers that make them."""

from reeftwin.datasets.run import Run, load_run

__all__ = ["Run", "load_run"]
