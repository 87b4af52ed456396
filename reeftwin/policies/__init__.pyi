from .comparison import Comparison, compare
from .evaluation import Evaluation, evaluate
from .export import export_policy
from .policy import Policy, load_policy
from .recipe import Recipe
from .seeds import train_seeds
from .teleoperation import teleop
from .training import train
from .tuning import Tuning, tune
from .vec_env import make_vec_env
from .viewer import view

__all__ = [
    "Comparison",
    "Evaluation",
    "Policy",
    "Recipe",
    "Tuning",
    "compare",
    "evaluate",
    "export_policy",
    "load_policy",
    "make_vec_env",
    "teleop",
    "train",
    "train_seeds",
    "tune",
    "view",
]
