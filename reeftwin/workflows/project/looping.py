"""`loop`: rounds of record, identify, train, fly and gap."""

from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike
from reeftwin.core.studies import opened_storage, storage_for
from reeftwin.core.tank import load_tank
from reeftwin.datasets import ColumnMap
from reeftwin.hil.flight import flyable_in
from reeftwin.hil.sortie import Confirm, ask_in_terminal
from reeftwin.hil.virtual_tank.layout import draw_layout
from reeftwin.identification.knowledge import load_known
from reeftwin.policies.learning.plans import place_order
from reeftwin.policies.tasks import require_vehicles
from reeftwin.twin import load_twin
from reeftwin.workflows.project.inbox import import_inbox
from reeftwin.workflows.project.intake import take_in_runs
from reeftwin.workflows.project.lab import Lab, opened_lab
from reeftwin.workflows.project.ledger import Round
from reeftwin.workflows.project.outings import Paused, record_round
from reeftwin.workflows.project.overview import Status
from reeftwin.workflows.project.rounds import Means, begin_round, finish_round


def _ask(question: str) -> bool:
    try:
        return ask_in_terminal(question)
    except ReeftwinError:
        raise ReeftwinError(
            "not arming: there is nobody to ask; run the loop in a terminal, or with --logs-only"
        ) from None


def loop(
    project: PathLike = ".",
    *,
    rounds: int | None = None,
    logs_only: bool = False,
    scheduler: str | None = None,
    storage: str | None = None,
    confirm: Confirm = _ask,
) -> Status:
    """Run the project, given its `PROJECT.toml` or its folder, for at most `rounds` rounds.

    It goes on from wherever it was stopped. With `logs_only` it leaves the vehicle alone. A real
    one is armed only once `confirm` has agreed. `scheduler` and `storage` are those of `identify`.
    """
    if rounds is not None and rounds < 1:
        raise ReeftwinError("run at least one round")
    with opened_lab(project) as lab:
        flying = not logs_only and bool(lab.project.vehicle or lab.project.virtual_tank)
        means = Means(confirm if flying else None, scheduler, storage)
        _check_ahead(lab, means)
        try:
            stopped = _play(lab, means, rounds or lab.project.stop.rounds)
        except Paused as pause:
            stopped = f"{pause}; `reeftwin loop` goes on from here"
        return Status(lab.folder, lab.ledger, stopped)


def _play(lab: Lab, means: Means, rounds: int) -> str:
    """Returns why it stopped."""
    for _ in range(rounds):
        import_inbox(lab)
        take_in_runs(lab)
        _forget_a_round_without_its_runs(lab)
        if means.confirm and not lab.ledger.unfinished:
            record_round(lab, means.confirm)
        if not (played := lab.ledger.unfinished or begin_round(lab)):
            return _why_idle(lab)
        finish_round(lab, played, means)
        if (flight := played.flight) and not (flight.completed or lab.ledger.virtual):
            raise ReeftwinError(
                f"{flight.run} was stopped early: {flight.ended}. When that is seen to, "
                "`reeftwin loop` goes on with the next round"
            )
        if means.confirm and (reason := _why_done(lab, played)):
            return reason
    return f"{rounds} round{'s are' if rounds > 1 else ' is'} done"


def _why_done(lab: Lab, played: Round) -> str | None:
    stop = lab.project.stop
    if played.configuration != lab.ledger.current:
        return None
    flown = played.flight and played.flight.completed
    if played.gap and (flown or not lab.project.train) and (stop.gap_mm or stop.gap_deg):
        errors = played.gap.twin
        pairs = (errors.position_mm, stop.gap_mm), (errors.attitude_deg, stop.gap_deg)
        if all(error <= target for error, target in pairs if target):
            return f"the gap of {errors} meets the target"
    verdicts = [each.verdict for each in lab.ledger.rounds_of(played.configuration)]
    latest = verdicts[-stop.patience :]
    if len(latest) == stop.patience and not any(each and each.helped for each in latest):
        return "more rounds have stopped helping"
    return None


def _why_idle(lab: Lab) -> str:
    match lab.ledger.usable_runs(lab.ledger.current):
        case []:
            return "there is no usable run; drop logs into inbox/, or fill in [vehicle]"
        case [only]:
            return f"a twin fitted to {only} needs a second run to be judged by; drop one in inbox/"
    if not lab.ledger.rounds_of(lab.ledger.current):
        return "the twin was fitted to every log already, so none can judge a new one"
    return "there are no new logs"


def _forget_a_round_without_its_runs(lab: Lab) -> None:
    """Someone may have removed one after a kill. The round then begins again with the others."""
    played = lab.ledger.unfinished
    if played and not played.verdict:
        usable = lab.ledger.usable_runs(played.configuration)
        if not {*played.fitted, played.held_out} <= set(usable):
            (lab.folder / played.candidate).unlink(missing_ok=True)
            lab.ledger.rounds.remove(played)


def _check_ahead(lab: Lab, means: Means) -> None:
    """Whatever would fail later should fail before anyone goes to the tank."""
    project = lab.project
    known, twin = load_known(project.known), load_twin(project.twin)
    with blaming(project.known):
        known.applied_to(twin)
    load_tank(project.tank)
    if project.logs.map:
        ColumnMap.from_toml(project.logs.map)
    if project.train:
        with blaming("[train]"):
            require_vehicles(project.train.task, "the loop")
            order = place_order(project.train.task, tank=project.tank, **project.train.options)
            if means.confirm and order.plan.setup.settings["agents"] > 1:
                raise ReeftwinError("the loop flies one vehicle; give --logs-only, and use `fly`")
            if means.confirm:
                virtual = project.virtual_tank
                flyable_in(
                    order.plan.setup,
                    draw_layout(virtual).tank if virtual else load_tank(project.tank),
                )
    with mapping_on(means.scheduler), opened_storage(storage_for(means.storage, None)):
        pass
