"""The loop's dives and flights, on a real vehicle or in the virtual tank."""

import gc
from collections.abc import Callable
from typing import Any

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import unused_path
from reeftwin.core.progress import note
from reeftwin.core.tank import load_tank
from reeftwin.hil.flight import Flight, fly
from reeftwin.hil.recording import Recorded, record
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.sortie import Confirm
from reeftwin.hil.virtual_tank import spawn_tank
from reeftwin.twin.plan import Plan, load_plan
from reeftwin.workflows.project.intake import purpose_of, take_in_runs
from reeftwin.workflows.project.lab import Lab
from reeftwin.workflows.project.ledger import Flown, Round, stem_of

_VIRTUAL_ATTEMPTS = 3  # A busy computer can trip the watchdog, and no real vehicle is at stake.


class Paused(Exception):
    """A person said no, or stopped the vehicle."""


def record_round(lab: Lab, confirm: Confirm) -> None:
    """Until the current configuration has a new dive to fit, and a new one to check by."""
    ledger = lab.ledger
    while missing := {"dive", "check"} - set(map(purpose_of, ledger.new_runs(ledger.current))):
        _record(lab, "dive" if "dive" in missing else "check", confirm)


def fly_policy(lab: Lab, played: Round, confirm: Confirm) -> Flown:
    policy = lab.folder / (played.policy or "")

    def outing(**links: Any) -> Flight:
        return fly(policy, configuration=played.configuration, **links)

    flight = _go_out(lab, f"{played.stem}-flight", outing, confirm)
    return Flown(
        run=flight.folder.name,
        ended=flight.ending.reason,
        completed=flight.ending.planned,
        metrics=flight.metrics,
        path_error=flight.path_error,
    )


def _record(lab: Lab, purpose: str, confirm: Confirm) -> None:
    ledger, settings = lab.ledger, lab.project.record
    plan = _plan(lab) if purpose == "dive" and settings.design else None

    def outing(**links: Any) -> Recorded:
        return record(
            excite=True,
            seconds=settings.seconds if purpose == "dive" else settings.check_seconds,
            plan=plan,
            configuration=ledger.current,
            seed=len(ledger.runs),
            **links,
        )

    recorded = _go_out(lab, f"{stem_of(len(ledger.rounds) + 1)}-{purpose}", outing, confirm)
    take_in_runs(lab)
    cause = ledger.runs[recorded.folder.name].unusable
    if cause or not (recorded.ending.planned or ledger.virtual):
        raise ReeftwinError(
            f"{recorded.folder}: {cause if recorded.ending.planned else recorded.ending.reason}. "
            "When that is seen to, `reeftwin loop` goes on from here"
        )


def _plan(lab: Lab) -> Plan | None:
    if not (path := lab.ledger.next_plan(lab.ledger.current)):
        return None
    try:
        plan = load_plan(lab.folder / path)
        plan.require_room_in(load_tank(lab.project.tank))
    except ReeftwinError as error:
        note(f"Flying the default manoeuvre, and not {path}: {error}")
        return None
    return plan


def _go_out[Outing: (Recorded, Flight)](
    lab: Lab, name: str, outing: Callable[..., Outing], confirm: Confirm
) -> Outing:
    def go(**links: Any) -> Outing:
        gc.collect()  # Or a fit's garbage could stall the control loop.
        result = outing(out=unused_path(lab.run_folder(name), lab.ledger.runs), **links)
        note(f"{result.folder.name}: {result.ending.reason}")
        if result.ending.interrupted:
            raise Paused(f"{result.folder.name} was {result.ending.reason}")
        return result

    if vehicle := lab.project.vehicle:

        def agreed(question: str) -> bool:
            if not confirm(question):
                raise Paused("nothing was armed")
            return True

        # The checks before arming need the vehicle in place, so they can't come first.
        agreed(f"Next is {name}. Is the vehicle in mid-water, disarmed and in MANUAL")
        return go(
            vehicle=vehicle.url,
            mocap=vehicle.mocap,
            tank=lab.project.tank,
            system_id=vehicle.system_id,
            limits=SafetyLimits(low_voltage=vehicle.low_voltage),
            confirm=agreed,
        )

    assert lab.project.virtual_tank
    note(f"{name}, in the virtual tank")
    for left in reversed(range(_VIRTUAL_ATTEMPTS)):
        layout = lab.project.virtual_tank.layout + len(lab.ledger.runs)
        with spawn_tank(lab.project.virtual_tank.model_copy(update={"layout": layout})) as tank:
            links = {"vehicle": tank.vehicle_url, "mocap": tank.mocap_address, "tank": tank.tank}
            try:
                result = go(**links, confirm=None)
                if result.ending.planned or not left:
                    return result
            except ReeftwinError as error:
                if not left:
                    raise
                note(f"Trying again: {error}")
    raise AssertionError
