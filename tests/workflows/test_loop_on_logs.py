"""The loop with no vehicle: logs are dropped into its inbox."""

import json
import re
import shutil

import pytest
from filelock import FileLock

from reeftwin.core import files
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import load_run
from reeftwin.datasets.run import COLUMNS
from reeftwin.identification import gap
from reeftwin.policies import load_policy
from reeftwin.twin import load_twin
from reeftwin.workflows import init_project, loop, status
from reeftwin.workflows.project import ledger
from reeftwin.workflows.project.settings import Project
from tests.identification.support import VEHICLE
from tests.support import POSE, run_of
from tests.workflows.support import BALLASTED, QUICK, TRAINING, drop, log_of, project_in, stamps


@pytest.fixture
def project(first_round, tmp_path):
    """A copy, which also shows that a project can be moved."""
    return shutil.copytree(first_round, tmp_path / "a project")


def test_a_twin_is_fitted_to_the_older_log_and_judged_on_the_newer(project):
    result = status(project)
    (played,) = result.ledger.rounds
    assert (played.fitted, played.held_out) == (["tuesday"], "friday")
    assert played.verdict.new.position_mm == gap(result.twin, project / "runs/friday").position_mm
    assert played.verdict.new.position_mm < played.verdict.old.position_mm / 5
    assert load_policy(result.policy).twin == load_twin(result.twin)
    assert result.lineage() == [
        "twins/round-01.json: fitted to tuesday; judged on friday",
        "policies/round-01: trained on twins/round-01.json",
    ]


def test_only_what_depends_on_a_new_log_is_done_again(project):
    before = stamps(project)
    assert loop(project).stopped == "there are no new logs"
    assert stamps(project) == before

    drop(project, "monday", 3)
    played = loop(project).ledger.rounds[-1]
    assert (played.fitted, played.held_out) == (["tuesday", "friday"], "monday")
    assert stamps(project).items() > before.items()


def test_a_worse_twin_replaces_nothing(project):
    (project / "known.toml").write_text("[fixed]\nnet_buoyancy = 9\n")
    project_in(project, 'known = "known.toml"\n' + QUICK + TRAINING)
    drop(project, "monday", 3)
    result = loop(project)
    assert result.ledger.rounds[-1].verdict.ratio > 1
    assert (result.twin.name, result.policy.name) == ("round-01.json", "round-01")


def test_ballast_starts_a_configuration_and_removing_it_returns_to_the_first(project):
    drop(project, "heavy", 3, BALLASTED)
    assert "needs a second run" in loop(project).stopped
    drop(project, "heavy again", 4, BALLASTED)
    result = loop(project)
    change = result.ledger.configurations["config-2"]
    assert change.noticed_in == "heavy" and list(change.moved) == ["net_buoyancy"]
    before, after = change.moved["net_buoyancy"]
    assert after - before == pytest.approx(-2.7, rel=0.25)
    assert result.ledger.rounds[-1].fitted == ["heavy"]
    assert load_twin(result.twin).configuration == "config-2"
    assert load_policy(result.policy).twin == load_twin(result.twin)
    assert load_policy(result.policy).info.steps == 256 + 64
    assert load_run(project / "runs/heavy").info.configuration == "config-2"

    drop(project, "light", 5)
    result = loop(project)
    assert result.ledger.current == "config-1" and len(result.ledger.configurations) == 2
    assert result.ledger.rounds[-1].fitted == ["tuesday", "friday"]


def test_a_weak_motor_is_named(project):
    drop(project, "weak", 3, VEHICLE.with_parameters(motor_gain=(1, 1, 0.7, 1, 1, 1, 1, 1)))
    moved = loop(project).ledger.configurations["config-2"].moved
    assert next(iter(moved)) == "motor_gain.3"
    assert moved["motor_gain.3"] == pytest.approx((1, 0.7), abs=0.06)


def test_the_lab_can_name_a_change_itself(project):
    project_in(project, 'configuration = "gripper"\n' + QUICK)
    drop(project, "a", 3)
    run_of(log_of(4), configuration="config-1").save(project / "inbox/old")
    runs = loop(project).ledger.runs
    assert (runs["a"].configuration, runs["old"].configuration) == ("gripper", "config-1")


def test_bad_and_repeated_logs_are_set_aside_and_a_mended_one_is_taken(project):
    project_in(project, QUICK)
    inbox, log = project / "inbox", log_of(3)
    (inbox / "notes.txt").write_text("the pump was on\n")
    (inbox / ".DS_Store").write_bytes(b"\0")
    shutil.copy(inbox / "friday.csv", inbox / "friday copy.csv")
    log.iloc[:100].to_csv(inbox / "monday.csv", index=False)  # Still being copied.
    result = loop(project)
    findings = "\n".join(result.findings())
    assert len(result.ledger.rounds) == 1 and "DS_Store" not in findings
    for words in ("Not imported, notes", "same samples as friday", "monday: Not worth fitting"):
        assert words in findings

    (inbox / "monday.csv").unlink()
    (inbox / "monday").mkdir()
    log[["time", *POSE]].to_csv(inbox / "monday/poses.csv", index=False)
    log[["time", *COLUMNS["pwm"]]].to_csv(inbox / "monday/motors.csv", index=False)
    assert loop(project).ledger.rounds[-1].held_out == "monday-2"


def test_a_log_that_is_imported_again_keeps_its_configuration_and_stays_seen(project):
    project_in(project, f'configuration = "gripper"\n{QUICK}[logs]\nbody = "rov"')
    before = stamps(project)
    assert len(loop(project).ledger.rounds) == 1 and stamps(project) == before

    log_of(1).iloc[10:].to_csv(project / "inbox/tuesday.csv", index=False)
    played = loop(project).ledger.rounds[-1]
    assert (played.configuration, played.fitted, played.held_out) == (
        "config-1",
        ["tuesday-2"],
        "friday",
    )


def test_a_flight_that_a_fault_cut_short_is_not_fitted(project):
    run_of(log_of(3).iloc[:200], ended="motor 3 is reversed").save(project / "runs/round-01-flight")
    assert loop(project).ledger.runs["round-01-flight"].unusable


def test_real_logs_are_taken_once_the_simulated_run_before_them_is_removed(tmp_path):
    run_of(log_of(1), simulated=True).save(project_in(tmp_path) / "runs/demo")
    loop(tmp_path)
    drop(tmp_path, "real", 2)
    assert "simulated" in loop(tmp_path).ledger.runs["real"].unusable
    shutil.rmtree(tmp_path / "runs/demo")
    assert loop(tmp_path).ledger.usable_runs("config-1") == ["real"]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_policy_follows_the_projects_settings_and_goes_on_if_it_can(project, deleted):
    project_in(project, QUICK + '[train]\ntask = "coral"\nalgo = "ppo"\nsteps = 256')
    if deleted:
        shutil.rmtree(project / "policies/round-01")
    drop(project, "monday", 3)
    info = load_policy(loop(project).policy).info
    assert (info.steps, info.setup.settings["healthy"]) == (256 if deleted else 256 + 64, 5)


def test_a_slip_in_the_ledger_is_named_and_a_password_is_not(project, reeftwin):
    path = project / "ledger.json"
    path.write_text(path.read_text().replace('"current": "config-1"', '"current": "config1"'))
    with pytest.raises(ReeftwinError, match="no configuration is named 'config1'"):
        status(project)
    shown = reeftwin("status", "postgresql://lab:w0rd@127.0.0.1/db").stderr
    assert "no such project" in shown and "w0rd" not in shown


def test_a_run_whose_folder_was_removed_is_not_fitted(project):
    project_in(project, QUICK)
    shutil.rmtree(project / "runs/tuesday")
    drop(project, "monday", 3)
    assert loop(project).ledger.rounds[-1].fitted == ["friday"]


def test_a_stop_before_any_entry_in_the_ledger_resumes_to_the_same_end(
    first_round, tmp_path, monkeypatch
):
    folder = project_in(tmp_path, QUICK + TRAINING)
    drop(folder, "tuesday", 1)
    drop(folder, "friday", 2)
    refused = set()

    def save(self, folder):
        if (text := self.model_dump_json()) not in refused:
            refused.add(text)
            raise KeyboardInterrupt
        with files.writing(folder / "ledger.json", force=True) as draft:
            self.write(draft)

    monkeypatch.setattr(ledger.Ledger, "save", save)
    for _ in range(30):
        before = stamps(folder)
        try:
            loop(folder)
            break
        except KeyboardInterrupt:
            assert stamps(folder).items() >= before.items()
    assert len(refused) > 8
    assert status(folder).ledger == status(first_round).ledger
    assert (
        load_policy(status(folder).policy).digest == load_policy(status(first_round).policy).digest
    )


def test_status_and_loop_as_commands(project, reeftwin):
    shown = reeftwin("status", "--plot", "gap.png", cwd=project)
    assert "replaced" in shown.stdout and "fitted to tuesday" in shown.stdout, shown.stderr
    assert (project / "gap.png").stat().st_size > 5000
    summary = json.loads(reeftwin("loop", project / "PROJECT.toml", "--json").stdout)
    assert summary["rounds"][0]["gap"]["run"] == "friday"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[stop]\nrunds = 2", "stop.runds: unknown key"),
        ('[vehicle]\nurl = "udpout:127.0.0.1:1"\nmocap = "127.0.0.1:1"', "tank"),
        ('[train]\ntask = "corals"', "no task is named"),
        ('[train]\ntask = "coral"\nsettings.rewards.speed = 1', "unknown term"),
        ('known = "absent.toml"', "absent.toml"),
        ("[virtual_tank]", "began without the virtual tank"),
    ],
)
def test_a_mistake_in_the_project_is_named_before_anything_is_done(project, text, words):
    drop(project_in(project, text), "monday", 3)
    with pytest.raises(ReeftwinError, match=words):
        loop(project)
    assert not (project / "runs/monday").exists()


def test_two_loops_cannot_share_a_project(project):
    with FileLock(project / ".lock"), pytest.raises(ReeftwinError, match="running already"):
        loop(project)


@pytest.mark.parametrize("virtual", [False, True])
def test_each_example_in_a_new_project_is_valid(tmp_path, virtual):
    path = init_project(tmp_path / "new", virtual=virtual)
    assert Project.read(path).vehicle is None
    with pytest.raises(ReeftwinError, match="--force"):
        init_project(tmp_path / "new")
    path.write_text(re.sub(r"^# (?=[\w.]+ = |\[)", "", path.read_text(), flags=re.MULTILINE))
    project = Project.read(path)
    assert project.stop.gap_mm == 10 and project.train.options["settings"]["rewards"]
    assert project.virtual_tank.weak_motors == {3: 0.6} if virtual else project.vehicle.mocap
