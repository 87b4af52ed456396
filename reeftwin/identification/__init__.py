"""Fitting a twin to runs, and measuring how well it predicts them."""

from reeftwin.identification.commands import gap, identify
from reeftwin.identification.gaps import Gap
from reeftwin.identification.knowledge import Known
from reeftwin.identification.planning import design
from reeftwin.identification.result import Identification
from reeftwin.twin.plan import Plan

__all__ = ["Gap", "Identification", "Known", "Plan", "design", "gap", "identify"]
