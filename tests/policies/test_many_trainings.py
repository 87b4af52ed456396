"""Seeds, comparisons and tuning, here and on a cluster."""

from pathlib import Path

import pandas as pd
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import Recipe, compare, evaluate, load_policy, train, train_seeds, tune
from reeftwin.policies.tasks import load_tasks

STORED = Path(__file__).parents[1] / "formats" / "v1" / "policy"
BRIEF = {"steps": 256, "settings": {"seconds": 2}}


def digests(folders):
    return [load_policy(folder).digest for folder in folders]


def test_seeds_differ_and_are_those_that_train_and_a_cluster_give(cluster, tmp_path):
    here = train_seeds("coral", tmp_path / "here", 2, seed=4, **BRIEF)
    there = train_seeds("coral", tmp_path / "there", 2, seed=4, scheduler=cluster.have(2), **BRIEF)
    assert [folder.name for folder in there] == ["seed-4", "seed-5"]
    assert digests(here) == digests(there)
    assert digests(here)[0] != digests(here)[1] == train("coral", seed=5, **BRIEF).digest
    assert any((there[0] / "logs").iterdir())


def test_only_missing_seeds_are_trained_and_other_settings_need_force(tmp_path):
    (first,) = train_seeds("coral", tmp_path, 1, **BRIEF)
    written = (first / "weights.npz").stat().st_mtime_ns
    assert len(digests(train_seeds("coral", tmp_path, 2, **BRIEF))) == 2
    with pytest.raises(ReeftwinError, match="--force"):
        train_seeds("coral", tmp_path, 2, twin="wu", **BRIEF)
    assert (first / "weights.npz").stat().st_mtime_ns == written


def test_a_comparison_gives_each_policy_what_evaluate_does(cluster, tmp_path):
    settings = {"seconds": 8, "healthy": 1}
    policies = {
        name: train("coral", steps=64, seed=seed, settings=settings | {"rewards": {"pick": seed}})
        for seed, name in enumerate(["$a$ <b>", "other"])
    }
    options = {"twin": "wu", "episodes": 12, "seed": 2}
    result = compare(policies, scheduler=cluster.have(2), plot=tmp_path / "plot.png", **options)
    for name, policy in policies.items():
        alone = evaluate(policy, **options)
        pd.testing.assert_frame_equal(
            result.episodes.loc[name], alone.policy.metrics, check_names=False
        )
    assert result.summary()["expert"] == pytest.approx(alone.summary()["expert"])
    assert result.summary()["expert"]["delivered"] > 0
    assert evaluate(policy, scheduler=cluster.address, **options).summary() == alone.summary()
    assert "$a$ &lt;b&gt;" in result._repr_html_()


def test_policies_for_other_layouts_are_not_compared():
    with pytest.raises(ReeftwinError, match="same layouts"):
        compare({"brief": train("coral", **BRIEF), "stored": STORED})


def test_tuning_a_users_task_on_a_cluster_finds_what_it_finds_here(
    cluster, postgres, examples, tmp_path
):
    load_tasks(examples / "station.py")
    options = {"trials": 3, "episodes": 4, "steps": 2048, "settings": {"seconds": 3}}
    here = tune("station", tmp_path / "here.toml", **options)
    there = tune("station", scheduler=cluster.have(2), storage=postgres, **options)
    pd.testing.assert_frame_equal(here.trials, there.trials, check_like=True)

    best, recipe = (
        here.trials.loc[here.trials["score"].idxmax()],
        Recipe.from_toml(tmp_path / "here.toml"),
    )
    info = train("station", **recipe.options | {"steps": 64}).info
    assert info.hyperparameters.learning_rate == pytest.approx(best["learning_rate"], rel=0.01)
    for term, weight in info.setup.settings["rewards"].items():
        assert weight == pytest.approx(best[f"rewards.{term}"], rel=0.01)
        assert here.trials[f"rewards.{term}"].nunique() == 3
        assert (here.trials[f"rewards.{term}"] * weight > 0).all()


def test_hyperparameters_change_the_training_and_are_kept_by_a_continuation():
    changed = train("coral", hyperparameters={"gamma": 0.5}, **BRIEF)
    assert changed.digest != train("coral", **BRIEF).digest
    assert train("coral", start_from=changed, steps=64).info.hyperparameters.gamma == 0.5
    with pytest.raises(ReeftwinError, match="has no tau"):
        train("coral", hyperparameters={"tau": 0.1})
