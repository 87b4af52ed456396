"""A simulated tank that speaks MAVLink and QTM's protocol on 127.0.0.1."""

from reeftwin.hil.virtual_tank.faults import FAULTS
from reeftwin.hil.virtual_tank.journal import Counts
from reeftwin.hil.virtual_tank.serving import Links, virtual_tank
from reeftwin.hil.virtual_tank.settings import TankSettings
from reeftwin.hil.virtual_tank.spawning import SpawnedTank, spawn_tank

__all__ = ["FAULTS", "Counts", "Links", "SpawnedTank", "TankSettings", "spawn_tank", "virtual_tank"]
