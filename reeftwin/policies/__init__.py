"""Tasks, and training and evaluating policies on them."""

import lazy_loader

import reeftwin.policies.tasks  # noqa: F401 - it tells Gymnasium of each task

# An environment needs no torch, and an evaluation no Optuna.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
