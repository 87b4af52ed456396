"""Runs on disk, and the importers that make them."""

from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.importing import import_run
from reeftwin.datasets.quality import Quality, check
from reeftwin.datasets.run import Run, load_run

__all__ = ["ColumnMap", "Quality", "Run", "check", "import_run", "load_run"]
