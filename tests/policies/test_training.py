"""Each way to train, for a moment: what it keeps, and how it goes on."""

import signal
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import evaluate, export_policy, load_policy, make_vec_env, train, training
from reeftwin.policies.episodes import Setup
from reeftwin.policies.learning import journal
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import optimizers_of
from reeftwin.twin import load_twin
from reeftwin.twin.camera import CameraSettings

SHORT = {"steps": 128, "settings": {"healthy": 1, "unhealthy": 1, "seconds": 2}}
WAYS = {
    "sac": {"algo": "sac"},
    "ippo": {"algo": "ippo"},
    "taught": {"obs": "camera"},
    "taught team": {"obs": "camera", "algo": "ppo", "agents": 2},
    "from scratch": {"obs": "camera", "from_scratch": True},
    "sac from scratch": {"obs": "camera", "from_scratch": True, "algo": "sac"},
    "segmentation": {"obs": "segmentation"},
    "classes with memory": {"obs": "classes", "memory": True},
}


@pytest.fixture(scope="module", params=WAYS)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "policy"
    return train("coral", folder, **WAYS[request.param], **SHORT), folder


def episode_of(policy, steps=3):
    agents = policy.info.setup.settings["agents"]
    rows = make_vec_env("coral", 2 * agents, policy.info.obs, settings={"agents": agents})
    return [rows.reset(), *(rows.step(np.ones((2 * agents, 3)))[0] for _ in range(steps - 1))]


def actions_of(policy, episode):
    return np.array(list(map(policy.pilot(), episode)))


def test_it_opens_again_and_flies(trained):
    policy, folder = trained
    episode = episode_of(policy)
    np.testing.assert_array_equal(*(actions_of(p, episode) for p in (policy, load_policy(folder))))
    assert evaluate(folder, episodes=2).summary()["metrics"]["seconds"] == pytest.approx(2)
    assert not folder.with_suffix(".partial").exists()


def test_onnx_gives_the_same_actions(trained, tmp_path):
    policy, episode = trained[0], episode_of(trained[0])
    model = export_policy(policy, tmp_path / "policy.onnx")
    session, actions = onnxruntime.InferenceSession(model), actions_of(policy, episode)
    size = 128 * policy.info.taught + 256 * policy.info.memory
    memory = {"memory": np.zeros((actions.shape[1], size), "f")} if size else {}
    for seen, expected in zip(episode, actions, strict=True):
        inputs = seen if policy.info.obs != "state" else {"observation": seen}
        found, *remembered = session.run(None, inputs | memory)
        memory = dict(zip(memory, remembered, strict=True))
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert np.ptp(actions, axis=0).max() > 1e-4


def test_tensorboard_reads_the_curve(trained):
    policy, folder = trained
    logs = EventAccumulator(str(folder / "logs")).Reload()
    stage = policy.curve["stage"].iloc[-1]
    rows, events = policy.curve.query("stage == @stage"), logs.Scalars(f"{stage}/reward")
    assert [event.step for event in events] == rows["steps"].tolist()
    np.testing.assert_allclose([event.value for event in events], rows["reward"], rtol=1e-6)
    assert rows["steps"].iloc[-1] == policy.info.steps
    assert any("loss" in tag for tag in logs.Tags()["scalars"])


def test_it_goes_on_from_a_policy_on_a_new_twin(trained):
    earlier, folder = trained
    later = train("coral", start_from=folder, twin="wu", steps=64)
    assert later.twin == load_twin("wu")
    assert later.info.made_by.inputs["policy"] == earlier.digest != later.digest
    assert later.info.setup == earlier.info.setup
    assert later.info.steps >= earlier.info.steps + 64
    assert later.curve["steps"].is_monotonic_increasing and len(later.curve) > len(earlier.curve)
    before, after = (
        torch.cat([part.flatten() for part in each.network.parameters()])
        for each in (earlier, later)
    )
    assert (after - before).norm() < 0.2 * before.norm()


def test_a_taught_policy_remembers_and_repeats():
    policy, again = (train("coral", obs="camera", **SHORT) for _ in range(2))
    assert policy.digest == again.digest
    episode = episode_of(policy)
    assert not np.allclose(actions_of(policy, episode)[-1], actions_of(policy, episode[-1:]))
    with pytest.raises(ReeftwinError, match="pilot"):
        policy.act(episode[0])


def stopped(out, stop, failure=KeyboardInterrupt, meanwhile=lambda: None, **options):
    """The checkpoint of a training that fails at step `stop`."""
    add = journal.Journal.add

    def add_until_stopped(self, *arguments):
        add(self, *arguments)
        if self.steps >= stop:
            meanwhile()
            raise failure

    with mock.patch.object(journal.Journal, "add", add_until_stopped), pytest.raises(failure):
        train("coral", out, **SHORT | {"steps": 200} | options)
    return load_policy(f"{out}.partial/checkpoint")


@pytest.mark.parametrize(
    ("way", "stop"), [({}, 70), (WAYS["sac"], 40), (WAYS["taught"], 20), (WAYS["taught"], 150)]
)
def test_an_interrupted_training_goes_on_with_its_weights(way, stop, tmp_path, monkeypatch, capfd):
    out, options = tmp_path / "policy", SHORT | way | {"steps": 200}
    kept = stopped(out, stop, **way)
    assert stop <= kept.info.steps < 200 and not out.exists()
    with pytest.raises(ReeftwinError, match="unfinished training with other settings"):
        train("coral", out, seed=1, **options)
    with pytest.raises(ReeftwinError, match=r"not finished; so far it is .*checkpoint"):
        evaluate(out)

    learn, handed = training._learn, []

    def note_and_learn(network, *arguments):
        moments = any(each.state for each in optimizers_of(network).values())
        handed.append((replace(kept, network=network).digest, moments))
        learn(network, *arguments)

    monkeypatch.setattr(training, "_learn", note_and_learn)
    finished = train("coral", out, **options)
    assert handed[0] == (kept.digest, True) and finished.digest != kept.digest
    assert f"Resuming at {kept.info.steps} of 200 steps" in capfd.readouterr().err
    assert 200 <= finished.info.steps < 240
    pd.testing.assert_series_equal(finished.curve["steps"][: len(kept.curve)], kept.curve["steps"])


def test_checkpoints_come_with_time_and_with_a_full_memory(tmp_path, monkeypatch):
    assert stopped(tmp_path / "full", 40, MemoryError).info.steps == 40
    monkeypatch.setattr(journal, "_CHECKPOINT_SECONDS", 0)
    assert stopped(tmp_path / "crashed", 2, ZeroDivisionError).info.steps == 2


@pytest.mark.parametrize("file", ["plan.json", "checkpoint/weights.npz"])
def test_only_force_discards_a_damaged_checkpoint(file, tmp_path):
    stopped(tmp_path / "policy", 40)
    (tmp_path / "policy.partial" / file).write_text("?")
    with pytest.raises(ReeftwinError, match="--force discards"):
        train("coral", tmp_path / "policy", **SHORT | {"steps": 200})
    assert train("coral", tmp_path / "policy", force=True, steps=1).info.steps == 32


def test_a_checkpoint_is_safe_from_a_second_training_and_from_its_own_sequel(tmp_path):
    out, checkpoint = tmp_path / "policy", tmp_path / "policy.partial" / "checkpoint"

    def train_too():
        with pytest.raises(ReeftwinError, match="is being trained now"):
            train("coral", out, steps=1, force=True)

    kept = stopped(out, 40, meanwhile=train_too)
    with pytest.raises(ReeftwinError, match="would be replaced"):
        train("coral", out, start_from=checkpoint, steps=1, force=True)
    assert load_policy(checkpoint).digest == kept.digest


def test_going_on_in_place_keeps_the_frame_the_rewards_and_the_logs(tmp_path):
    out, twin = tmp_path / "policy", load_twin("von-benzon", "standard")
    train("coral", out, twin=twin, steps=32, settings={"rewards": {"time": -1}})
    changes = {"twin": "wu", "settings": {"rewards": {"pick": 2}}, "spread": 0.5}
    later = train("coral", out, start_from=out, steps=32, force=True, **changes)
    rewards = later.info.setup.settings["rewards"]
    assert (later.twin.frame, later.info.setup.spread) == ("standard", 0.5)
    assert (rewards["time"], rewards["pick"]) == (-1, 2)
    events = EventAccumulator(str(out / "logs")).Reload().Scalars("ppo/reward")
    assert [event.step for event in events] == list(range(1, 65))


def test_an_image_of_another_size():
    camera = CameraSettings(width=48, height=24)
    policy = train("coral", obs="camera", camera=camera, **SHORT)
    assert policy.pilot()(make_vec_env("coral", 2, "camera", camera=camera).reset()).shape == (2, 3)
    with pytest.raises(ReeftwinError, match=r"`image` in rows shaped \(24, 48, 3\)"):
        policy.pilot()(make_vec_env("coral", 2, "camera").reset())


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C can't be sent to one process there")
def test_ctrl_c_keeps_a_checkpoint(tmp_path):
    command = [sys.executable, "-m", "reeftwin", "train", "coral", "--out", "policy"]
    logs = tmp_path / "policy.partial" / "logs"
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and sum(f.stat().st_size for f in logs.glob("*")) < 200:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert "The same command goes on" in said and "Traceback" not in said
    assert process.returncode != 0
    assert 0 < load_policy(tmp_path / "policy.partial" / "checkpoint").info.steps < 2_000_000


def test_a_replay_buffer_is_estimated_before_it_is_made(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=0.5e9))
    # 40,000 × two images of 64 × 64 × 3 bytes, and a little more.
    with pytest.raises(ReeftwinError, match=r"40,000 steps needs 0\.99 GB, and 0\.5 GB are free"):
        train("coral", algo="sac", obs="camera", from_scratch=True, steps=40_000)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algo": "td3"}, "the choices: ppo, sac, ippo"),
        ({"obs": "sonar"}, "the choices: state, camera"),
        ({"algo": "ippo", "agents": 1}, "for several agents"),
        ({"agents": 0}, "agents"),
        ({"from_scratch": True}, "is for --obs camera"),
        ({"camera": CameraSettings()}, "are for --obs camera"),
        ({"obs": "camera", "camera": CameraSettings(width=30)}, "multiples of 8"),
        ({"seed": -1}, "a seed is from 0"),
        ({"spread": -1}, "spread"),
        ({"device": "abacus"}, "can't train on 'abacus'"),
        ({"device": "cuda:99"}, "can't train on 'cuda:99'"),
        ({"start_from": "tests/formats/v1/policy", "algo": "sac"}, "can't become sac"),
        ({"start_from": "tests/formats/v1/policy", "obs": "camera"}, "can't become camera"),
    ],
)
def test_what_cannot_be_trained_is_refused_and_leaves_nothing(options, cause, tmp_path):
    with pytest.raises(ReeftwinError, match=cause):
        train("coral", tmp_path / "policy", steps=1, **options)
    assert not list(tmp_path.iterdir())


def test_larger_images_get_fewer_worlds():
    setup = Setup.create("coral", obs="camera", camera=CameraSettings(width=512, height=256))
    lesson = Lesson(setup, load_twin(), 10**7, 0, 0, torch.device("cpu"), journal=None)
    assert lesson.environments(256, 1).num_envs == 256 // (8 * 4)
