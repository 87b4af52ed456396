"""Listening to a pilot, and what is left on disk when things go wrong."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Provenance
from reeftwin.core.tank import load_tank
from reeftwin.datasets import load_run
from reeftwin.datasets.parts import KILLED, PartWriter
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.hil.tank_draft import draft_tank
from tests.hil.support import listen, meanwhile, pulsing, thrusting, times_of, wait_until

WRAP = 2**32 / 1e6


def test_it_only_listens_and_loses_nothing_across_the_wrap(fresh_tank, out):
    tank = fresh_tank(boot_time=WRAP - 4.5, lost_share=0)
    result = listen(tank, out, seconds=6)
    counts, streams = tank.counts(), result.run.streams
    assert result.ending.planned
    assert 255 not in {system for system, _ in counts.received}
    kinds = {kind for _, kind in counts.received}
    assert kinds == {"COMMAND_LONG", "PARAM_REQUEST_READ", "TIMESYNC"}
    assert tank.events().empty
    assert not (out / "parts").exists()

    assert streams["pwm"].raw_time.min() < WRAP < streams["pwm"].raw_time.max()
    for stream, rate in {"pose": 100, "pwm": 50, "imu": 50, "attitude": 50, "sticks": 50}.items():
        table = streams[stream]
        assert np.diff(table.raw_time) == pytest.approx(1 / rate, rel=0.3)
        assert np.diff(table.time) == pytest.approx(1 / rate, rel=0.8)
        assert 5.9 < len(table) / rate <= counts.sent["ATTITUDE"] / 50 + 1
    assert len(streams["objects"]) == 2 * len(streams["pose"])
    assert len(streams["pose"]) <= counts.frames


def test_rates_are_asked_for_again_and_a_restart_of_qtm_is_crossed(fresh_tank, out):
    tank = fresh_tank(lost_share=0)

    def disturb():
        for fault in ("rates-reset@0.5", "qtm-not-measuring@2.5:0.5", "rates-reset@4.5:0"):
            tank.inject(fault)

    with meanwhile(out.exists, disturb):
        result = listen(tank, out, seconds=8.5, marker_rotation=(0, 0, 0))
    run = result.run
    pwm, pose = run.streams["pwm"], run.streams["pose"]
    assert result.ending.planned
    steps = np.diff(pwm.time)
    slow = pwm.time[1:][steps > 0.1]
    assert (np.diff(slow) > 1.5).sum() == 1  # Two slow spells, with a full rate between.
    assert steps[-20:].max() < 0.03
    assert pwm.time.max() > 8

    (restart,) = np.flatnonzero(np.diff(pose.raw_time) < 0)
    assert np.diff(pose.time)[restart] == pytest.approx(0.5, abs=0.1)
    assert pose.time.max() == pytest.approx(pwm.time.max(), abs=0.15)
    first_offset = pose.raw_time[0] - pwm.raw_time[0] - (pose.time[0] - pwm.time[0])
    assert run.info.alignment.clock_offset == pytest.approx(first_offset, abs=0.1)


def test_a_recording_says_so_if_qtm_has_gone(fresh_tank, out):
    tank = fresh_tank()
    with meanwhile(out.exists, lambda: tank.inject("qtm-disconnect")):
        result = listen(tank, out, seconds=2.5)
    assert not result.ending.planned
    assert "QTM's frames had stopped" in result.run.info.ended


def test_after_kill_9_thrust_stops_and_the_run_opens(fresh_tank, out, tmp_path):
    tank = fresh_tank(speed=1.5, parameters={"FS_PILOT_INPUT": 0, "FS_GCS_ENABLE": 0})
    tank.tank.save(tmp_path / "tank.toml")
    links = "--vehicle", tank.vehicle_url, "--mocap", tank.mocap_address
    options = "--excite", "--yes", "--tank", tmp_path / "tank.toml", "--out", out
    command = [sys.executable, "-m", "reeftwin", "record", *links, *options]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: pulsing(tank) or process.poll() is not None)
        finally:
            killed = tank.time()
            process.kill()
    tank.wait(1.2)
    trace = tank.trace()
    assert killed < trace.time[thrusting(trace)].max() < killed + 1.0
    assert not trace.armed.iloc[-1]
    run = load_run(out)
    assert run.info.ended == KILLED
    times, status = run.samples("status")
    killed_in_run = times[status[:, 0] > 0][0] + killed - times_of(tank, "armed:")[0]
    for stream in ("pose", "pwm", "imu"):
        assert run.samples(stream)[0][-1] > killed_in_run - 1.0


def table_of(stream, times, values):
    table = pd.DataFrame(values, columns=COLUMNS[stream], dtype=float)
    return table.assign(time=times, raw_time=times)


def info(**values):
    return RunInfo(made_by=Provenance(command="test", versions={}), **values)


@pytest.mark.parametrize("cut", ["pose", "imu"])
def test_parts_that_are_cut_anywhere_open_with_every_whole_part(out, tmp_path, cut):
    writer, path, ends = PartWriter(out, info(), force=False), out / f"parts/{cut}.arrow", []
    for times in np.arange(9).reshape(3, 3) / 50:
        poses = np.column_stack(
            [times, times, times, Rotation.from_rotvec(np.outer(times, [1, 2, 3])).as_quat()]
        )
        writer.append("pose", table_of("pose", times, poses))
        writer.append("imu", table_of("imu", times, np.ones((3, 6))))
        ends.append(path.stat().st_size)
    whole, copied = path.read_bytes(), shutil.copytree(out, tmp_path / "cut")
    for size in {*range(0, len(whole), 53), *ends, *(end - 1 for end in ends), 1, 4, 8}:
        (copied / "parts" / path.name).write_bytes(whole[:size])
        rows = len(load_run(copied).samples(cut)[0])
        assert rows == 3 * sum(end <= size for end in ends)

    unmerged = load_run(out)
    writer.finish("done")
    merged = load_run(out)
    assert (unmerged.info.ended, merged.info.ended) == (KILLED, "done")
    assert merged.digest == unmerged.digest


def tour(reach):
    """Round a tank whose surface is at z = 1.4, with one stray frame."""
    times = np.arange(2000) / 20
    place = np.column_stack([2 * np.sin(times), np.cos(times), 0.4 * np.sin(0.7 * times)])
    place = reach * place + [1, 0, 0.7]
    poses = np.hstack([place, np.tile([1, 0, 0, 0], (len(times), 1))])
    depth = table_of("depth", times, 1.4 - place[:, 2:])
    poses[500, 0] = 40
    names = ["Bucket", "Unhealthy coral", "coral A", "wand"]
    objects = table_of("objects", np.zeros(4), np.tile([0, 0, 0.02, 1, 0, 0, 0], (4, 1)))
    streams = {"pose": table_of("pose", times, poses), "depth": depth}
    return Run("tour", info(body="rov"), streams | {"objects": objects.assign(name=names)})


def test_the_tank_command_drafts_what_the_tour_showed(reeftwin, out, tmp_path):
    tour(1.0).save(out)
    result = reeftwin("tank", out, "--out", tmp_path / "tank.toml")
    assert result.returncode == 0, result.stderr
    tank = load_tank(tmp_path / "tank.toml")
    assert -1.3 < tank.x[0] < -1 and 3 < tank.x[1] < 3.3
    assert -1.3 < tank.y[0] < -1 and 1 < tank.y[1] < 1.3
    assert (tank.floor, tank.surface) == (0.02, 1.4)
    assert tank.bodies == {
        "vehicle": "rov",
        "bucket": ["Bucket"],
        "unhealthy_coral": ["Unhealthy coral"],
        "healthy_coral": ["coral A"],
    }
    assert "wand" in result.stdout


def test_no_tank_is_drafted_from_a_vehicle_that_stayed_put(tmp_path):
    with pytest.raises(ReeftwinError, match="pilot it along the walls"):
        draft_tank(tour(0.01), tmp_path / "tank.toml")
    assert not any(tmp_path.iterdir())
