"""What a camera policy's teacher may know, and the network that sees."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import conv2d

from reeftwin.core.tensors import one_torch_thread
from reeftwin.policies import load_policy, make_vec_env
from reeftwin.policies.episodes import Setup
from reeftwin.policies.learning import dagger, polishing
from reeftwin.policies.learning.journal import Journal
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.learning.teaching import TeachingVecEnv
from reeftwin.policies.networks import Eye, Pupil, Vision
from reeftwin.policies.tasks.coral import Coral
from reeftwin.twin import load_twin
from reeftwin.twin.camera import CLASSES, CameraSettings

STORED = Path(__file__).parents[1] / "formats" / "v1" / "policy"


def test_the_teacher_knows_of_a_coral_when_the_image_shows_one_and_then_forgets():
    setup = Setup.create("coral", settings={"healthy": 1, "unhealthy": 0}, obs="camera")
    rows = TeachingVecEnv(setup, load_twin(), 100, 0)
    observed, world, known, shown = rows.reset(), rows.episodes, [], []
    for _ in range(60):
        known.append(observed["state"][:, 4:6].any(axis=1))
        classes = world.sight.images(world.plant.state).classes
        shown.append((classes == CLASSES.index("healthy_coral")).any(axis=(1, 2, 3)))
        observed = rows.step(np.tile([0, 0, 1], (100, 1)))[0]
    empty_handed = observed["state"][:, 3] == 0
    known, shown = np.array(known)[:, empty_handed], np.array(shown)[:, empty_handed]
    assert 0.1 < shown[0].mean() < 0.5
    assert (known[0] == shown[0]).mean() > 0.9
    lately, at_all = shown[-20:].any(axis=0), shown[-30:].any(axis=0)
    assert known[-1, lately].mean() > 0.95 and known[-1, ~at_all].mean() < 0.1


def test_the_eye_takes_each_rows_mean_from_the_image():
    rows = make_vec_env("coral", 4, obs="camera")
    eye, observed = Eye(rows.observation_space, Vision()), rows.reset()
    seen, image = [], torch.tensor(observed["image"]).float()
    eye.cells.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    eye({name: torch.tensor(each) for name, each in observed.items()})
    contrast = (image - image.mean(2, keepdim=True)).permute(0, 3, 1, 2) / 32
    expected = conv2d(contrast, eye.patches.weight, eye.patches.bias, 4).relu()
    torch.testing.assert_close(seen[0], expected, atol=1e-4, rtol=0)


def test_a_pupil_comes_to_act_as_its_teacher_does():
    setup, teacher = Setup.create("coral", obs="camera"), load_policy(STORED).network
    teacher.decide = lambda state: (
        torch.tensor([0.6, -0.4, 0.9]) - 0.3 * state[:, :3]
    )  # Soon learnt.
    rows = TeachingVecEnv(setup, load_twin(), 32, seed=1)
    torch.manual_seed(0)
    pupil = Pupil(teacher, teacher.observation_space, rows.observation_space, Vision(memory=32))

    @torch.no_grad()
    def disagreement():
        rows.seed(1)
        observed, memory, errors = rows.reset(), torch.zeros(32, 32), []
        for _ in range(40):
            seen = {name: torch.tensor(each) for name, each in observed.items()}
            advice, (action, memory) = teacher.decide(seen["state"]), pupil.decide(seen, memory)
            errors.append((action - advice).abs().mean())
            observed = rows.step(advice.numpy())[0]
        return np.mean(errors)

    before, journal = disagreement(), Journal(Coral, 0, pd.DataFrame())
    lesson = Lesson(setup, load_twin(), 20_000, 0, 0, torch.device("cpu"), journal)
    with one_torch_thread():
        dagger.learn(pupil, replace(lesson, worlds_as=TeachingVecEnv))
    assert disagreement() < 0.3 * before


def test_polishing_moves_a_pupil_towards_what_pays():
    class PaysForTurning(TeachingVecEnv):
        def step(self, actions):
            observed, _, dones, infos = super().step(actions)
            return observed, (actions[:, 2] - actions[:, 0]).astype(np.float32), dones, infos

    setup = Setup.create("coral", obs="camera", camera=CameraSettings(width=8, height=8))
    rows = TeachingVecEnv(setup, load_twin(), 16, seed=1)
    seen = {name: torch.tensor(each) for name, each in rows.reset().items()}
    torch.manual_seed(0)
    teacher = load_policy(STORED).network
    pupil = Pupil(teacher, teacher.observation_space, rows.observation_space, Vision(memory=32))
    before = pupil.decide(seen, torch.zeros(16, 32))[0]
    journal = Journal(Coral, 0, pd.DataFrame())
    lesson = Lesson(setup, load_twin(), 30_000, 0, 0, torch.device("cpu"), journal)
    with one_torch_thread():
        polishing.learn(pupil, replace(lesson, worlds_as=PaysForTurning))
    surge, sway, turn = (pupil.decide(seen, torch.zeros(16, 32))[0] - before).mean(0).tolist()
    assert min(turn, -surge) > max(abs(sway), 0.01)
