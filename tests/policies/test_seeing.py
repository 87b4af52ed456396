from pathlib import Path

import av
import numpy as np
import onnxruntime
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import evaluate, export_policy, load_policy, make_vec_env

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
    result = evaluate(policy, episodes=1, video=tmp_path / "flight.mp4")
    with av.open(tmp_path / "flight.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
        seconds = video.duration / av.time_base
    assert seconds == pytest.approx(result.summary()["metrics"]["seconds"], abs=0.25)
    first, last = ((frame[..., 0] - frame[..., 2] > 90).sum() for frame in (frames[0], frames[-1]))
    assert first > 20 > 5 > last

    with pytest.raises(ReeftwinError, match=r"name the video \.mp4"):
        evaluate(policy, video=tmp_path / "flight.gif")
