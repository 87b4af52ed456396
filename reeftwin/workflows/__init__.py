"""What joins several parts: the demo, a project's loop, and synthetic data."""

from reeftwin.core.lazy import on_first_use

# `init_project` and `status` need neither torch nor MuJoCo.
_MODULES = {
    "Demo": "demonstration",
    "demo": "demonstration",
    "Results": "results",
    "open_results": "results",
    "init_project": "project.template",
    "loop": "project.looping",
    "Status": "project.overview",
    "status": "project.overview",
    "synthesize": "synthesis",
}
__all__ = list(_MODULES)
__getattr__ = on_first_use(__name__, _MODULES)
