"""One round's steps. Each is skipped if the ledger has it, and takes up a result on disk."""

import shutil
from dataclasses import dataclass

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import note
from reeftwin.hil.sortie import Confirm
from reeftwin.identification import design, gap, identify
from reeftwin.policies.learning.plans import place_order
from reeftwin.policies.training import carry_out
from reeftwin.workflows.project.folder import PLANS, POLICIES
from reeftwin.workflows.project.intake import purpose_of, take_in_runs
from reeftwin.workflows.project.lab import Lab, errors_of
from reeftwin.workflows.project.ledger import Round, RoundGap, Verdict
from reeftwin.workflows.project.outings import fly_policy


@dataclass(frozen=True)
class Means:
    confirm: Confirm | None
    """None where there is no vehicle."""
    scheduler: str | None
    storage: str | None


def begin_round(lab: Lab) -> Round | None:
    """For a configuration with a new run to judge by and others to fit; the current one first."""
    ledger = lab.ledger
    for name in dict.fromkeys([ledger.current, *ledger.configurations]):
        new, usable = ledger.new_runs(name), ledger.usable_runs(name)
        dives = [each for each in usable if purpose_of(each) != "flight"]
        if len(usable) < 2 or not set(new) & set(dives):
            continue
        seen = set(lab.twin(ledger.best_twin(name), lab.run(new[0])).fitted_on)
        if unseen := [each for each in dives if seen.isdisjoint(ledger.runs[each].digests)]:
            held_out = max(reversed(unseen), key=lambda n: (n in new, purpose_of(n) == "check"))
            usable.remove(held_out)
            number = len(ledger.rounds) + 1
            ledger.rounds.append(
                Round(number=number, configuration=name, fitted=usable, held_out=held_out)
            )
            lab.save()
            return ledger.rounds[-1]
    return None


def finish_round(lab: Lab, played: Round, means: Means) -> None:
    for step in (_identify, _train, _fly, _measure, _design):
        step(lab, played, means)
        lab.save()
    played.finished = True
    lab.save()


def _identify(lab: Lab, played: Round, means: Means) -> None:
    if played.verdict:
        return
    ledger, path, judge = lab.ledger, played.candidate, lab.run(played.held_out)
    if not (lab.folder / path).exists():
        note(
            f"Round {played.number}: fitting {len(played.fitted)} of {played.configuration}'s runs"
        )
        # Not from the last twin, or its runs would count twice.
        identify(
            list(map(lab.run, played.fitted)),
            lab.folder / path,
            start=lab.twin(ledger.configurations[played.configuration].origin, judge),
            known=lab.project.known,
            trials=lab.project.identify.trials,
            scheduler=means.scheduler,
            storage=means.storage,
        )
    old, new = (
        gap(lab.twin(t, judge), judge) for t in (ledger.best_twin(played.configuration), path)
    )
    verdict = Verdict(old=errors_of(old), new=errors_of(new), ratio=new.relative_to(old))
    played.verdict = verdict
    made = ledger.twin_round(played.configuration)
    played.twin = made.candidate if made else None
    note(
        f"On {played.held_out}, the old twin is off by {verdict.old} and the new by {verdict.new}. "
        f"Over all windows the new one has {verdict.ratio:.2f} times the error, so "
        + ("it replaces the old." if verdict.replaces else "the old one stays.")
    )


def _train(lab: Lab, played: Round, means: Means) -> None:
    if played.policy or not (played.twin and lab.project.train):
        return
    ledger, task, options = lab.ledger, lab.project.train.task, lab.project.train.options
    last, training = ledger.policy_round(played.configuration), {"task": task, **options}
    last, path = last or ledger.policy_round(), f"{POLICIES}/{played.stem}"
    earlier = last.policy if last and last.policy and (lab.folder / last.policy).exists() else None
    if earlier and last and (last.twin, last.training) == (played.twin, training):
        played.policy, played.training = earlier, training
        return
    twin, tank = lab.folder / played.twin, lab.project.tank
    order = place_order(task, twin=twin, tank=tank, seed=played.number, **options)
    order = order.going_on_from(lab.folder / earlier) if earlier else order
    continued = earlier if order.earlier else None
    if not (lab.folder / path).exists():
        note(f"Round {played.number}: training" + f" on from {continued}" * bool(continued))
        # There is no policy to replace, only perhaps a checkpoint from other settings.
        carry_out(order, lab.folder / path, "cpu", force=True)
    shutil.rmtree(lab.folder / f"{path}.partial", ignore_errors=True)
    played.policy, played.continued, played.training = path, continued, training


def _fly(lab: Lab, played: Round, means: Means) -> None:
    changed_since = played.configuration != lab.ledger.current
    if means.confirm and played.policy and not (played.flight or changed_since):
        played.flight = fly_policy(lab, played, means.confirm)


def _measure(lab: Lab, played: Round, means: Means) -> None:
    """On the flight, or else on the run that the fit didn't see."""
    if played.gap:
        return
    take_in_runs(lab)
    for name in [played.flight.run, played.held_out] if played.flight else [played.held_out]:
        try:
            run = lab.run(name)
            twins = lab.ledger.best_twin(played.configuration), None
            now, first = (errors_of(gap(lab.twin(each, run), run)) for each in twins)
        except ReeftwinError as error:  # A flight may have been stopped at once.
            note(f"No gap: {error}")
            continue
        played.gap = RoundGap(run=name, twin=now, first_twin=first)
        note(f"Round {played.number}: the gap on {name} is {now}; the first twin's is {first}.")
        return


def _design(lab: Lab, played: Round, means: Means) -> None:
    if played.plan or not (played.twin and lab.project.record.design):
        return
    if not (means.confirm or played.twin == played.candidate):  # The last plan still stands.
        return
    path, seconds = f"{PLANS}/{played.stem}.json", lab.project.record.seconds
    try:
        if not (lab.folder / path).exists():
            twin, tank = lab.folder / played.twin, lab.project.tank
            design(twin, lab.folder / path, tank=tank, seconds=seconds, seed=played.number)
        played.plan = path
    except ReeftwinError as error:
        note(f"No plan for the next dive: {error}")
