"""Hardware in the loop: recording and flying over MAVLink and QTM."""

import lazy_loader

# Recording needs no torch, and the virtual tank none of these.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
