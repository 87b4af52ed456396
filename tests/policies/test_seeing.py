import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import onnxruntime
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import evaluate, export_policy, load_policy, make_vec_env, train

POLICY = Path(__file__).parents[1] / "formats" / "v1" / "policy"


def test_onnx_gives_the_same_actions(tmp_path):
    model = export_policy(POLICY, tmp_path / "policy.onnx")
    session, policy = onnxruntime.InferenceSession(model), load_policy(POLICY)
    observations = make_vec_env("coral", 50).reset()
    for rows in (observations[:1], observations, 20 * observations):
        (actions,) = session.run(["action"], {"observation": rows})
        np.testing.assert_allclose(actions, policy.act(rows), atol=1e-4)
    assert b".py" not in model.read_bytes()


def test_a_video_lasts_as_long_as_its_episode_and_shows_the_corals_go(tmp_path):
    policy = load_policy(POLICY)
    policy.info.setup.settings.update(healthy=1, unhealthy=1)
    result = evaluate(policy, episodes=3, video=tmp_path / "flight.mp4")
    with av.open(tmp_path / "flight.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
        seconds = video.duration / av.time_base
    assert seconds == pytest.approx(result.policy.metrics["seconds"][0], abs=0.01)
    first, last = ((frame[..., 0] - frame[..., 2] > 90).sum() for frame in (frames[0], frames[-1]))
    assert first > 20 > 5 > last

    with pytest.raises(ReeftwinError, match=r"name the video \.mp4"):
        evaluate(policy, video=tmp_path / "flight.gif")


def test_the_viewer_plays_episodes(tmp_path):
    if not (shutil.which("xvfb-run") or os.environ.get("CI")):
        pytest.skip("it needs Xvfb for a display")
    train("coral", tmp_path / "policy", steps=1, settings={"seconds": 1.5})
    command = ["xvfb-run", "-a", sys.executable, "-m", "reeftwin", "view", tmp_path / "policy"]
    done = subprocess.run(
        [*command, "--episodes", "2"], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout + done.stderr).count("seconds 1.5") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_the_viewer_says_when_there_is_no_display(reeftwin):
    names = os.environ.keys() - {"DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"}
    done = reeftwin("view", env={name: os.environ[name] for name in names}, timeout=200)
    assert (done.returncode, "needs a display" in done.stderr) == (1, True)
