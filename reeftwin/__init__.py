"""Digital-twin calibration and sim-to-real learning for underwater robots."""

__version__ = "0.1.0"
