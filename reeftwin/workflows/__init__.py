"""What joins several parts."""

from reeftwin.workflows.demo import Demo, demo

__all__ = ["Demo", "demo"]
