"""Runs on disk, and the importers that make them."""

from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.importing import import_run
from reeftwin.datasets.run import Run, load_run

__all__ = ["ColumnMap", "Run", "import_run", "load_run"]
