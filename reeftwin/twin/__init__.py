"""The vehicle's model, and its simulation in MuJoCo."""

from reeftwin.twin.twin import Twin, load_twin

__all__ = ["Twin", "load_twin"]
