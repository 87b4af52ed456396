"""Which vehicle, source of positions and tracked body belong together."""

from collections.abc import Sequence
from typing import NamedTuple

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.hil.links.gps import SCHEMES

MOST_VEHICLES = 8
"""Each is a client of QTM, which takes ten."""
MOST_BY_GPS = 3
"""Each one's bearing trial is slower than the last's."""


class Member(NamedTuple):
    vehicle: str
    positions: str
    body: str | None


def members_of(
    agents: int, vehicles: str | Sequence[str], positions: str | Sequence[str], tank: Tank
) -> list[Member]:
    vehicles = [vehicles] if isinstance(vehicles, str) else list(vehicles)
    positions = [positions] if isinstance(positions, str) else list(positions)
    if agents > MOST_VEHICLES:
        raise ReeftwinError(f"this policy is for {agents} vehicles; `fly` takes {MOST_VEHICLES}")
    if len(vehicles) != agents:
        wanted = f"a team of {agents}; give --vehicle for each" if agents > 1 else "one vehicle"
        raise ReeftwinError(f"this policy is for {wanted}")
    by_gps = [each for each in positions if each.startswith(SCHEMES)]
    if len(positions) == 1 and not by_gps:
        positions *= agents
    if len(positions) != agents:
        raise ReeftwinError("give QTM's address once, or an underwater GPS for each vehicle")
    if len(by_gps) > MOST_BY_GPS:
        raise ReeftwinError(f"at most {MOST_BY_GPS} vehicles can fly by underwater GPS")
    if sum(each.startswith("http://") for each in by_gps) > 1 and not (
        tank.gps and tank.gps.one_frame
    ):
        raise ReeftwinError(
            "each Water Linked unit has its own frame, in which the vehicles can't be kept apart; "
            "set their receivers' places from one origin and x axis, and say so with "
            "one_frame = true under [gps]"
        )
    names = tank.names_of("vehicle")[:agents]
    if agents == 1:
        return [Member(vehicles[0], positions[0], tank.vehicle_body)]
    if not names and len(by_gps) == agents:
        names = [f"vehicle {number + 1}" for number in range(agents)]
    if len(names) < agents:
        raise ReeftwinError(
            f"name the {agents} vehicles' bodies in the tank's file, in the order of --vehicle, as "
            'in vehicle = ["ROV1", "ROV2"] under [bodies]'
        )
    for listed in (vehicles, by_gps, names):
        if twice := [each for each in listed if listed.count(each) > 1]:
            raise ReeftwinError(f"{twice[0]} is given for two vehicles")
    return list(map(Member, vehicles, positions, names, strict=True))
