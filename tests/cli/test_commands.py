"""The commands, as a user types them."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from reeftwin.cli import main
from reeftwin.datasets.run import COLUMNS
from reeftwin.policies import train
from reeftwin.twin import load_twin
from tests.support import POSE, run_of, simulated_log

PWM = list(COLUMNS["pwm"])


@pytest.fixture(scope="module")
def log():
    return simulated_log(load_twin("wu"), 8)[["time", *POSE, *COLUMNS["velocity"], *PWM]]


@pytest.fixture(scope="module")
def policy():
    return train("coral", steps=1, settings={"seconds": 1})


@pytest.fixture(autouse=True)
def workspace(log, policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log.to_csv("dive.csv", index=False)
    run_of(log).save("dive")
    policy.save("policy")


@pytest.fixture
def call(capfd, monkeypatch):
    """Run a command line in this process. What would be a traceback fails the test."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["reeftwin", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def succeed(call):
    def run(line):
        status, out, err = call(line)
        assert status == 0, err
        return out

    return run


@pytest.fixture
def refuse(call):
    """Expect one line with all of `words`, and no file made or changed."""

    def run(line, *words):
        before = contents()
        status, out, err = call(line)
        assert (status, out, len(err.splitlines())) == (1, "", 1), err
        for word in words:
            assert word in err
        assert contents() == before

    return run


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_from_a_log_to_an_evaluated_policy(succeed):
    succeed("import dive.csv --out monday")
    simulated_log(load_twin("wu"), 8, seed=1).to_parquet("second.parquet")
    succeed("import second.parquet --out tuesday")
    fit = json.loads(
        succeed("identify monday --out twin.json --trials 2 --validate tuesday --json")
    )
    before, after = fit["validation"]["before"], fit["validation"]["after"]
    assert after["position_mm"]["median"] < before["position_mm"]["median"]
    assert json.loads(succeed("gap twin.json tuesday --json")) == after

    assert "32 steps" in succeed("train coral --out new --twin twin.json --steps 32")
    result = json.loads(succeed("evaluate new --episodes 1 --json"))
    assert (result["twin"], result["episodes"]) == ("twin", 1)
    assert result["metrics"].keys() == result["expert"].keys() >= {"clean_success"}
    assert Path(result["plot"]).is_file()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "identify dive --out twin.json --from wu --trials 1 --workers 1 --figures plots",
            ["before", "95% interval", "Undetermined", "At a bound", "twin.study.db", "plots"],
        ),
        ("design wu --out plan.json --seconds 3", ["3 s", "prediction variance", "plan.json"]),
        ("gap wu dive --horizon 1 --windows w.parquet", ["1 s", "constant velocity", "w.parquet"]),
        ("evaluate policy --episodes 1 --twin wu", ["simulated on wu", "expert", "paths.png"]),
    ],
)
def test_results_are_printed_for_reading(line, words, succeed):
    out = succeed(line)
    assert [word for word in words if word not in out] == []


def test_options_for_the_sea_replace_a_recipes_settings(succeed):
    Path("sea.toml").write_text("[settings]\ncurrent = 0.1\nseconds = 2\nstations = 3\n")
    options = "--reef --current 0.2 --dof 6 --continuous --actor-attention --recipe sea.toml"
    succeed(f"train nursery --out sea --steps 32 {options}")
    saved = json.loads(Path("sea/policy.json").read_text())
    given = {"reef": True, "current": 0.2, "dof": 6, "discrete": False, "stations": 3}
    assert saved["setup"]["settings"].items() >= given.items()
    assert (saved["algo"], saved["actor_attention"]) == ("ab-mappo", True)
    result = json.loads(succeed("evaluate sea --episodes 1 --json --video sea.mp4"))
    assert "agent_utilisation" in result["metrics"] and Path("sea.mp4").stat().st_size


def test_a_real_process_prints_only_json(reeftwin):
    done = reeftwin("gap", "wu", "dive", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["windows"] == 3


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "reeftwin", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "reeftwin" in loaded and "identify" in done.stdout
    assert not loaded & {"torch", "mujoco", "numba"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda log: log.drop(columns="qz"), "qz"),
        (lambda log: log.assign(time=log["time"].mask(log.index == 40, 1.0)), "backwards"),
        (lambda log: log.assign(pwm3=log["pwm3"].mask(log.index == 40, 3000)), "pwm3"),
        (lambda log: log.assign(qw=2 * log["qw"]), "quaternion"),
    ],
)
def test_a_bad_table_gets_one_line(spoil, cause, log, refuse):
    spoil(log).to_csv("bad.csv", index=False)
    refuse("import bad.csv --out run", "bad.csv", cause)


@pytest.mark.parametrize("still", [dict.fromkeys(PWM, 1500), dict.fromkeys(POSE, 0) | {"qw": 1}])
def test_a_run_with_no_motion_gets_one_line(still, log, refuse):
    run_of(log.assign(**still)).save("bench")
    refuse("identify dive bench --out twin.json", "bench", "nothing moved")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("gap dive.csv dive", ["dive.csv", "not a twin"]),
        ("gap dive/run.json dive", ["run.json", "not a twin"]),
        ("gap dive/pose.parquet dive", ["pose.parquet", "not a twin"]),
        ("gap dive dive", ["dive", "not a twin"]),
        ("gap benzon dive", ["benzon", "von-benzon, wu"]),
        ("gap wu dive.csv", ["dive.csv", "not a run"]),
        ("gap wu absent", ["absent", "no such run"]),
        ("gap wu dive --horizon 5", ["dive", "horizon"]),
        ("gap wu dive --report dive.csv/gap.html", ["gap.html", "can't be written"]),
        ("identify dive --out twin.json --from dive.csv", ["dive.csv", "not a twin"]),
        ("identify dive --out twin.json --validate dive", ["dive", "same samples"]),
        ("train kelp --out new", ["kelp", "coral"]),
        ("train coral --out new --algo td3", ["algo", "ppo"]),
        ("train coral --out new --twin dive.csv", ["dive.csv", "not a twin"]),
        ("train coral --out new --tank dive.csv", ["dive.csv", "TOML"]),
        ("evaluate dive", ["dive", "not a policy"]),
        ("evaluate policy --twin dive.csv", ["dive.csv", "not a twin"]),
        ("evaluate policy --plot paths.txt", ["paths.txt", ".png"]),
    ],
)
def test_a_wrong_argument_gets_one_line(line, words, refuse):
    refuse(line, *words)


@pytest.mark.parametrize(("width", "depth", "cause"), [(1, 1.5, "no room"), (3, 0.5, "shallow")])
def test_an_unfit_tank_gets_one_line(width, depth, cause, refuse):
    Path("pool.toml").write_text(f"x = [0, 6]\ny = [0, {width}]\nfloor = 0\nsurface = {depth}")
    refuse("train coral --out new --tank pool.toml --steps 1", "pool.toml", cause)


@pytest.mark.parametrize(
    "line",
    [
        "import dive.csv --out dive",
        "identify dive --trials 1 --out old.json",
        "design wu --seconds 3 --out old.json",
        "gap wu dive --windows old.parquet",
        "gap wu dive --windows new.parquet --report old.html",
        "train coral --steps 1 --out policy",
        "evaluate policy --episodes 1 --plot old.png",
    ],
)
def test_a_result_is_replaced_only_with_force(line, refuse, succeed):
    target = Path(line.split()[-1])
    precious = target / "old.txt" if target.is_dir() else target
    precious.write_bytes(b"precious")
    refuse(line, target.name, "--force")
    succeed(f"{line} --force")
    assert b"precious" not in contents().values()


def test_force_never_replaces_a_folder_of_another_kind(refuse):
    refuse("train coral --steps 1 --out dive --force", "dive", "policy.json")
    refuse("import dive.csv --out policy --force", "policy", "run.json")
    refuse("identify dive --out dive --force", "dive", "folder")


def test_evaluating_again_keeps_the_earlier_plot(succeed):
    Path("policy-paths.png").write_bytes(b"precious")
    assert "policy-paths-2.png" in succeed("evaluate policy --episodes 1")
    assert Path("policy-paths.png").read_bytes() == b"precious"
