"""Memory, curiosity, a curriculum, cloning and `teleop`."""

import itertools
from dataclasses import replace

import numpy as np
import pygame
import pytest
import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnvWrapper

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import load_run
from reeftwin.policies import evaluate, load_policy, make_vec_env, teleop, teleoperation, train
from reeftwin.policies.attention import perceptron
from reeftwin.policies.demonstrations import replay
from reeftwin.policies.episodes import Setup
from reeftwin.policies.learning.curiosity import FEATURES, Curious
from reeftwin.policies.learning.plans import place_order
from reeftwin.policies.networks import LstmNetwork
from reeftwin.twin import load_twin
from reeftwin.twin.autopilot import Limits

SMALL = {"bottle": 1, "can": 0, "bag": 0, "equipment": 1, "obstacles": 1, "seconds": 25}
NEAR = {"healthy": 1, "unhealthy": 0, "seconds": 25}


@pytest.mark.parametrize(
    ("task", "options", "stages"),
    [
        ("cleanup", {}, ["bc", "ppo"]),
        ("cleanup", {"algo": "ppo", "memory": True, "curiosity": True, "obs": "classes"}, ["ppo"]),
        ("cleanup", {"algo": "bc", "memory": True, "settings": {"discrete": True}}, ["bc"]),
        ("cleanup", {"algo": "sac", "settings": {"grab_rule": True}}, ["sac"]),
        ("coral", {"algo": "dqn", "curiosity": True, "curriculum": True}, ["dqn"]),
        ("coral", {"algo": "bc", "obs": "camera"}, ["bc"]),
        ("coral", {"obs": "camera", "settings": {"gripper": True}}, ["bc", "ppo"]),
        ("nursery", {"demonstrations": ["expert"], "curiosity": True}, ["bc", "ab-mappo"]),
        ("survey", {"memory": True}, ["ippo"]),
    ],
)
def test_each_way_trains_and_its_policy_opens_again(task, options, stages, tmp_path):
    options["settings"] = options.get("settings", {}) | {"seconds": 3}
    trained = train(task, tmp_path / "policy", steps=400, **options)
    assert trained.curve["stage"].unique().tolist() == stages
    results = [
        evaluate(each, episodes=2).policy.tracks[0].poses for each in (trained, tmp_path / "policy")
    ]
    assert (results[0] == results[1]).all()


def test_cloning_the_expert_learns_the_task_and_ppo_goes_on_from_it():
    cloned = train("coral", algo="bc", steps=40_000, settings=NEAR)
    assert evaluate(cloned, episodes=20).summary()["metrics"]["delivered"] >= 0.8
    plan = place_order("coral", algo="ppo", start_from=cloned).plan
    assert (plan.algo, plan.demonstrations) == ("ppo", ()) and plan.hyperparameters.gamma


def test_a_recurrent_pilot_remembers_as_the_library_does(tmp_path):
    train("coral", tmp_path / "policy", memory=True, steps=64)
    policy = load_policy(tmp_path / "policy")
    observations = np.random.default_rng(0).normal(size=(5, 3, 31)).astype(np.float32)
    pilot, states = policy.pilot(), None
    for step in observations:
        theirs, states = policy.network.predict(step, states, deterministic=True)
        assert pilot(step) == pytest.approx(theirs, abs=1e-6)
    assert policy.pilot()(step) != pytest.approx(theirs, abs=1e-6)


def test_the_shortcut_through_a_sequence_is_the_librarys_own_loop():
    torch.manual_seed(0)
    lstm, features, states = torch.nn.LSTM(3, 5), torch.randn(12, 3), tuple(torch.randn(2, 1, 3, 5))
    for flagged in ([0, 8], [4, 6]):
        starts = torch.zeros(12).index_fill(0, torch.tensor(flagged), 1.0)
        kinds = LstmNetwork, RecurrentActorCriticPolicy
        torch.testing.assert_close(
            *(kind._process_sequence(features, states, starts, lstm) for kind in kinds)
        )


def test_curiosity_pays_more_for_what_it_has_not_met():
    class Startling(VecEnvWrapper):
        scale = 1.0

        def reset(self):
            return self.venv.reset()

        def step_wait(self):
            observed, rewards, dones, infos = self.venv.step_wait()
            observed[:8] *= self.scale
            return observed, 0 * rewards, dones, infos

    torch.manual_seed(0)
    rows = Startling(make_vec_env("coral", 32))
    curious, rng = Curious(rows, perceptron(31, (FEATURES,))), np.random.default_rng(0)
    curious.reset()
    for _ in range(300):
        curious.step(rng.uniform(-1, 1, (32, 3)).astype(np.float32))
    rows.scale = -3.0
    bonus = curious.step(np.zeros((32, 3), np.float32))[1]
    assert bonus[:8].min() > 3 * bonus[8:].mean() > 0


def test_a_curriculum_begins_with_mild_penalties():
    def weights(task, progress, curriculum):
        return place_order(task, curriculum=curriculum).plan.setup.options.weights_at(progress)

    first, last = weights("cleanup", 0, True), weights("cleanup", 1, True)
    assert last == weights("cleanup", 0, None)
    assert (first["collect"], first["forbidden"]) == pytest.approx((1, -0.1))
    assert (
        weights("nursery", 0, None)["collision"],
        weights("nursery", 0, False)["collision"],
    ) == (-0.5, -4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algo": "sac", "memory": True}, "--memory is for"),
        ({"algo": "sac", "demonstrations": ["expert"]}, "--demonstrations is for"),
        ({"algo": "bc", "curiosity": True}, "--curiosity is for"),
        ({"algo": "bc", "demonstrations": []}, "bc needs"),
        ({"demonstrations": ["nowhere"]}, "nowhere: no such run"),
        ({"algo": "dqn", "obs": "classes"}, "can't be trained on classes"),
    ],
)
def test_conflicts_are_named(options, message):
    with pytest.raises(ReeftwinError, match=message):
        place_order("coral", **options)


@pytest.fixture(scope="module", autouse=True)
def no_window():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SDL_VIDEODRIVER", "dummy")
        yield


def press(key, down=True):
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN if down else pygame.KEYUP, key=key))


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """The expert holds the gamepad. Returns two episodes' folder, and what it saw and did."""
    folder, log, fly = tmp_path_factory.mktemp("teleop") / "demos", [], teleoperation._fly

    def by_the_expert(world, layout, sight, console):
        log.append([])

        def show(picture, score, seconds):
            forward, turn, grab = action = world.expert()[0, 0]
            pushes = {pygame.CONTROLLER_AXIS_LEFTY: forward, pygame.CONTROLLER_AXIS_RIGHTX: turn}
            for axis, push in pushes.items():
                pygame.event.post(
                    pygame.event.Event(pygame.CONTROLLERAXISMOTION, axis=axis, value=-push * 2**15)
                )
            button = pygame.CONTROLLERBUTTONDOWN if grab > 0 else pygame.CONTROLLERBUTTONUP
            pygame.event.post(pygame.event.Event(button, button=pygame.CONTROLLER_BUTTON_A))
            log[-1].append((world.observe()[0, 0], action))

        console.show = show
        return fly(world, layout, sight, console)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(teleoperation, "_fly", by_the_expert)
        patch.setattr(teleoperation, "_DEAD_ZONE", 0.0)
        teleop("cleanup", folder, settings=SMALL, episodes=2)
    return folder, log


def test_a_replayed_run_shows_what_the_pilot_saw_and_did(flown):
    (folder, log), setup = flown, Setup.create("cleanup")
    for number, steps in enumerate(log, 1):
        run, (seen, did) = (
            load_run(folder / f"episode-00{number}"),
            map(np.array, zip(*steps[:-1], strict=True)),
        )
        shown = replay(run, setup, load_twin())
        assert run.info.simulated and len(did) - len(shown.actions) in (0, 1)
        seen, did = seen[: len(shown.actions)], did[: len(shown.actions)]
        assert shown.actions == pytest.approx(did, abs=1e-6)
        assert np.abs(shown.observations - seen).mean() < 0.02
        # As from a real tank, which logs no setpoints.
        real = replace(run, streams={name: run.streams[name] for name in ("pose", "gripper")})
        assert np.abs(replay(real, setup, load_twin()).actions - did).mean() < 0.12


def test_a_policy_clones_recorded_runs(flown):
    policy = train("cleanup", algo="bc", demonstrations=flown[0], steps=6000)
    assert policy.info.demonstrations == ("run episode-001", "run episode-002")
    shown = replay(load_run(flown[0] / "episode-001"), policy.info.setup, policy.twin)
    errors = np.abs(policy.act(shown.observations) - shown.actions)
    assert errors.mean() < 0.4 * np.abs(shown.actions - np.median(shown.actions, axis=0)).mean()
    with pytest.raises(ReeftwinError, match="episode-001: unknown kind 'bottle'"):
        place_order("coral", demonstrations=[flown[0]])


def test_keys_fly_it_and_earlier_episodes_are_kept(tmp_path, monkeypatch):
    show, frames = teleoperation._Console.show, itertools.count()
    script = {3: pygame.K_w, 6: pygame.K_BACKSPACE, 8: pygame.K_a, 30: pygame.K_ESCAPE}

    def typing(console, picture, score, seconds):
        show(console, picture, score, 0.001)
        if key := script.get(next(frames) % 31):
            press(key)

    monkeypatch.setattr(teleoperation._Console, "show", typing)
    runs = teleop("coral", tmp_path) + teleop("coral", tmp_path)
    assert [run.name for run in runs] == ["episode-002", "episode-003"]
    _, setpoints = load_run(runs[0]).samples("setpoints")
    assert len(setpoints) == 24 and setpoints[-1] == pytest.approx([0.4, 0, Limits().yaw_rate])
