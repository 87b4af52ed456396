"""MAPPO, AB-MAPPO, DQN and A2C: what each sees, that each learns, and that each is kept whole."""

import numpy as np
import onnxruntime
import pytest
import torch
from stable_baselines3.common.buffers import RolloutBuffer

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import compare, evaluate, export_policy, load_policy, make_vec_env, train
from reeftwin.policies.attention import Attention
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.learning.advantages import advantages_of
from reeftwin.policies.learning.mappo import TeamView
from reeftwin.policies.learning.plans import place_order

SHORT = {"seconds": 4}


def test_attention_equals_torchs_own_for_the_first_query():
    torch.manual_seed(0)
    ours, theirs = Attention(), torch.nn.MultiheadAttention(18, 3)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    theirs.out_proj.load_state_dict(ours.mix.state_dict())
    things = 3 * torch.randn(4, 7, 18)
    torch.testing.assert_close(ours(things), theirs(things, things, things)[0][0])


def test_advantages_equal_stable_baselines3s():
    rng, rows = np.random.default_rng(0), make_vec_env("coral", 5)
    values, rewards = torch.tensor(rng.normal(size=(2, 9, 5))).float()
    ended = torch.tensor(rng.random((8, 5)) < 0.2)
    buffer = RolloutBuffer(8, rows.observation_space, rows.action_space, "cpu", 0.8, 0.9, 5)
    buffer.values, buffer.rewards = values[:8].numpy(), rewards[:8].numpy()
    buffer.episode_starts[1:] = ended[:-1]
    buffer.compute_returns_and_advantage(values[8], ended[-1].numpy())
    ours = advantages_of(values, rewards, ~ended, torch.zeros(8, 5), 0.9, 0.8)
    np.testing.assert_allclose(ours, buffer.advantages, atol=1e-5)


def test_each_row_of_a_team_view_has_its_own_team_with_itself_first():
    plain, team = (make_vec_env("nursery", 6, settings={"seconds": 0.4}) for _ in range(2))
    team = TeamView(team)
    np.testing.assert_array_equal(team.reset()[4], plain.reset()[[4, 5, 3]])
    own, seen = (
        np.array([info["terminal_observation"] for info in rows.step(np.ones(6, int))[3]])
        for rows in (plain, team)
    )
    np.testing.assert_array_equal(seen[2], own[[2, 0, 1]])


@pytest.mark.parametrize("algo", ["mappo", "ab-mappo"])
@pytest.mark.parametrize("actor_attention", [False, True])
def test_the_critic_sees_the_team_and_the_actor_only_its_own(algo, actor_attention):
    network = place_order("nursery", algo=algo, actor_attention=actor_attention).plan.new_network()
    team = torch.randn(1, 3, 17, requires_grad=True)
    for output, sees in (
        (network.predict_values(team), [True] * 3),
        (network.get_distribution(team).distribution.logits[0, 0], [True, False, False]),
    ):
        assert torch.autograd.grad(output, team)[0][0].any(dim=1).tolist() == sees
    attending = sum(isinstance(each, Attention) for each in network.modules())
    assert attending == (algo == "ab-mappo") + actor_attention


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("nursery", {"actor_attention": True}),
        ("coral", {"algo": "mappo", "agents": 2}),
        ("survey", {"algo": "dqn"}),
        ("survey", {"algo": "a2c", "settings": {"discrete": True}}),
        ("coral", {"algo": "a2c", "settings": {"dof": 6, "reef": True}}),
    ],
)
def test_a_policy_is_saved_exported_and_trained_further(task, options, tmp_path):
    options = options | {"settings": SHORT | options.get("settings", {})}
    policy = train(task, tmp_path / "first", steps=600, **options)
    rows = make_vec_env(task, 6, settings=policy.info.setup.settings)
    observations = rows.reset()
    actions = policy.pilot()(observations)
    assert all(rows.action_space.contains(each.astype(rows.action_space.dtype)) for each in actions)
    np.testing.assert_array_equal(load_policy(tmp_path / "first").pilot()(observations), actions)

    inputs = {"observation": observations}
    if options.get("algo") == "a2c":
        inputs["memory"] = np.zeros((6, 64), np.float32)
    model = onnxruntime.InferenceSession(export_policy(policy, tmp_path / "policy.onnx"))
    np.testing.assert_allclose(model.run(None, inputs)[0], actions, atol=1e-5)

    further = train(task, start_from=tmp_path / "first", steps=600)
    assert further.info.steps >= 1200 and further.digest != policy.digest
    evaluate(further, episodes=2, plot=tmp_path / "paths.png")
    assert (tmp_path / "paths.png").stat().st_size > 10_000


@pytest.mark.parametrize("algo", ["ab-mappo", "dqn", "a2c"])
def test_each_learns_to_survey(algo):
    settings = {"seconds": 20, "discrete": True}
    policy = train("survey", algo=algo, steps=60_000, settings=settings)
    means = evaluate(policy, episodes=16).summary()
    assert means["metrics"]["coverage"] > 0.7 * means["expert"]["coverage"]
    assert means["metrics"]["action_entropy"] > 1


def test_a2c_remembers_its_earlier_steps():
    policy = train("coral", algo="a2c", steps=8)
    act, same = policy.pilot(), make_vec_env("coral", 1).reset()
    assert not np.allclose(act(same), act(same))
    with pytest.raises(ReeftwinError, match="has a memory"):
        policy.act(same)


def test_a_training_takes_the_curriculum_from_start_to_end(monkeypatch):
    seen, step = [], Episodes.step
    monkeypatch.setattr(Episodes, "step", lambda it, a: seen.append(it.progress) or step(it, a))
    train("nursery", steps=960)
    assert seen[0] == 0 and seen[-1] > 0.99 and seen == sorted(seen)


def test_a_central_critic_can_teach_a_camera_policy():
    policy = train("nursery", algo="mappo", obs="camera", steps=400, settings=SHORT)
    assert list(policy.curve["stage"].unique()) == ["teacher", "pupil", "polish"]
    assert evaluate(policy, episodes=1).summary()["metrics"]["seconds"] == 4


def test_three_and_six_degrees_of_freedom_can_be_compared():
    policies = {str(dof): train("coral", steps=32, settings=SHORT | {"dof": dof}) for dof in (3, 6)}
    assert list(compare(policies, episodes=2).summary()["policies"]) == ["3", "6"]
    with pytest.raises(ReeftwinError, match="dof = 3, which can't become 6"):
        train("coral", start_from=policies["3"], settings={"dof": 6})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algo": "mappo", "agents": 1}, "for several agents"),
        ({"algo": "dqn", "settings": {"discrete": False}}, "only discrete"),
        ({"algo": "sac", "settings": {"discrete": True}}, "only continuous"),
        ({"algo": "a2c", "obs": "camera"}, "can't be taught with a2c"),
        ({"algo": "dqn", "actor_attention": True}, "--actor-attention is for ppo"),
        ({"settings": {"dof": 4}}, "dof: Input should be 3 or 6"),
    ],
)
def test_choices_that_conflict_are_refused(options, cause):
    with pytest.raises(ReeftwinError, match=cause):
        train("nursery", **options)
