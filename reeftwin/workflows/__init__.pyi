from .demonstration import Demo, demo
from .project.looping import loop
from .project.overview import Status, status
from .project.template import init_project
from .results import Results, open_results
from .synthesis import synthesize

__all__ = [
    "Demo",
    "Results",
    "Status",
    "demo",
    "init_project",
    "loop",
    "open_results",
    "status",
    "synthesize",
]
