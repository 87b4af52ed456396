"""The report on a twin and some runs: what to do next, and the evidence for it."""

from reeftwin.identification.report.sections import report_sections

__all__ = ["report_sections"]
