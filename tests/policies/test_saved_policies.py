"""Training for a moment, saving, loading and evaluating."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import evaluate, load_policy, make_vec_env, train
from reeftwin.twin import load_twin

OPTIONS = {"twin": "wu", "steps": 64, "settings": {"healthy": 1, "seconds": 15}}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "policy"
    return train("coral", folder, seed=4, **OPTIONS), folder


@pytest.fixture(scope="module")
def observations():
    return make_vec_env("coral", 8).reset()


def test_a_loaded_policy_acts_the_same_and_unpickles_nothing(trained, observations, monkeypatch):
    policy, folder = trained
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    loaded = load_policy(folder)
    np.testing.assert_array_equal(loaded.act(observations), policy.act(observations))
    files = {"policy.json", "twin.json", "weights.npz", "curve.csv", "curve.png", "logs"}
    assert {path.name for path in folder.iterdir()} == files
    assert loaded.twin == load_twin("wu")
    assert (loaded.info.steps, loaded.info.made_by.seed) == (64, 4)
    assert loaded.info.setup.settings["healthy"] == 1


def test_a_seed_repeats_training(trained, observations):
    again, other = (train("coral", seed=seed, **OPTIONS).act(observations) for seed in (4, 5))
    np.testing.assert_array_equal(again, trained[0].act(observations))
    assert not np.allclose(again, other)


def test_evaluation_flies_the_policy_and_the_expert_on_the_same_episodes(trained, tmp_path):
    result = evaluate(trained[1], episodes=5, plot=tmp_path / "paths.png")
    summary = result.summary()
    names = {"delivered", "unhealthy_touched", "collisions", "seconds", "clean_success"}
    assert set(summary["metrics"]) == set(summary["expert"]) == names
    assert (summary["episodes"], summary["twin"]) == (5, "wu")
    assert summary["expert"]["delivered"] > summary["metrics"]["delivered"]
    assert summary["expert"]["seconds"] == pytest.approx(sum(result.expert.metrics["seconds"]) / 5)
    assert not np.isnan(result.layout.objects).any()
    for ours, experts in zip(
        *([t.poses for t in r.tracks] for r in (result.policy, result.expert)), strict=True
    ):
        np.testing.assert_array_equal(ours[0], experts[0])
    assert (tmp_path / "paths.png").read_bytes().startswith(b"\x89PNG")


def test_evaluation_depends_on_its_seed_and_its_twin(trained):
    def expert(**options):
        return evaluate(trained[0], episodes=4, **options).expert.metrics

    first = expert()
    pd.testing.assert_frame_equal(first, expert())
    assert not first.equals(expert(seed=1))
    assert not first.equals(expert(twin="von-benzon"))


def each_array(change):
    def damage(path):
        with np.load(path) as arrays:
            changed = {name: change(array) for name, array in arrays.items()}
        np.savez(path, **changed)

    return damage


def one_bare_array(path):
    with path.open("wb") as file:
        np.save(file, np.zeros(3))


def edit(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


DAMAGE = {
    "no weights": ("weights.npz", lambda path: path.unlink()),
    "empty weights": ("weights.npz", lambda path: path.write_bytes(b"")),
    "cut weights": ("weights.npz", lambda path: path.write_bytes(path.read_bytes()[:5000])),
    "a bare array": ("weights.npz", one_bare_array),
    "pickled arrays": ("weights.npz", each_array(lambda array: array.astype(object))),
    "other shapes": ("weights.npz", each_array(lambda array: array[:1])),
    "NaN weights": ("weights.npz", each_array(lambda array: array * np.nan)),
    "no twin": ("twin.json", lambda path: path.unlink()),
    "no settings": ("policy.json", lambda path: path.unlink()),
    "cut settings": ("policy.json", lambda path: path.write_text("{")),
    "a newer format": ("policy.json", edit('"version": 1', '"version": 99')),
    "an unknown task": ("policy.json", edit('"coral"', '"kelp"')),
    "a bad setting": ("policy.json", edit('"healthy": 1', '"healthy": 0')),
}


@pytest.mark.parametrize(("file", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_policy_is_refused_by_its_files_name(file, damage, trained, tmp_path):
    folder = shutil.copytree(trained[1], tmp_path / "copy")
    damage(folder / file)
    with pytest.raises(ReeftwinError, match=rf"copy\b.*{file}") as error:
        load_policy(folder)
    assert "\n" not in str(error.value)
