"""What joins several parts: the demo, a project's loop, and synthetic data."""

import lazy_loader

# `init_project` and `status` need neither torch nor MuJoCo.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
