from .flight import fly
from .recording import record
from .safety.limits import SafetyLimits
from .tank_draft import draft_tank

__all__ = ["SafetyLimits", "draft_tank", "fly", "record"]
