"""Tasks, and training and evaluating policies on them."""

from reeftwin.policies.comparison import Comparison, compare
from reeftwin.policies.evaluation import Evaluation, evaluate
from reeftwin.policies.export import export_policy
from reeftwin.policies.policy import Policy, load_policy
from reeftwin.policies.recipe import Recipe
from reeftwin.policies.seeds import train_seeds
from reeftwin.policies.teleoperation import teleop
from reeftwin.policies.training import train
from reeftwin.policies.tuning import Tuning, tune
from reeftwin.policies.vec_env import make_vec_env
from reeftwin.policies.viewer import view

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
