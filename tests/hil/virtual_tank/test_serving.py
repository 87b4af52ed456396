"""Setting the virtual tank up, and running it."""

import socket
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import load_tank
from reeftwin.hil.virtual_tank import TankSettings, virtual_tank
from reeftwin.hil.virtual_tank.agenda import Pace
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.hil.virtual_tank.layout import draw_layout
from tests.hil.virtual_tank.clients import PATIENCE


def test_layouts_leave_room_and_seeds_differ():
    for number in range(30):
        layout = draw_layout(TankSettings(layout=number, healthy=5, unhealthy=5))
        places, (x, y, z, *quaternion) = layout.objects[:, :2], layout.pose
        assert pdist(places).min() >= 0.5 and (np.abs(places) <= (2.25, 0.75)).all()
        assert abs(x) <= 2.1 and abs(y) <= 0.6 and z == 0.75
        gripper = Rotation.from_quat(quaternion, scalar_first=True).apply((0.35, 0, 0))[:2]
        assert np.linalg.norm(places - gripper - (x, y), axis=1).min() >= 0.35
    assert len({draw_hidden(TankSettings(seed=seed % 20)).twin.digest for seed in range(40)}) == 20
    with pytest.raises(ReeftwinError, match="no room for 101 objects"):
        draw_layout(TankSettings(healthy=100))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"faults": ["fire@1"]}, "choose from tracking-lost"),
        ({"faults": ["leak@soon"]}, "NAME@SECONDS"),
        ({"faults": ["leak@1:2"]}, "takes no value"),
        ({"faults": ["dead-motor@1:9"]}, "from 1 to 8"),
        ({"faults": ["leak@1"], "sitl": True}, "SITL replaces"),
        ({"parameters": {"NONE": 1}}, "unknown parameter"),
        ({"parameters": {"FRAME_CONFIG": 5}}, "1 .standard. or 2"),
        ({"start": (9, 0, 1)}, "the water is from"),
        ({"mode": 9}, "choose from"),
        ({"speed": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_explained(values, cause):
    with pytest.raises(ReeftwinError, match=cause):
        TankSettings.checked(values, "")


def test_a_stall_slows_the_tank_and_is_not_made_up():
    pace = Pace(1000)
    time.sleep(0.01)
    assert pace.now(0.0) == pytest.approx(0.02)


def test_it_describes_itself_once_it_listens(tmp_path):
    path = tmp_path / "TANK.toml"

    def connect(links):
        mocap_port = links.mocap_port
        socket.create_connection(("127.0.0.1", mocap_port)).close()

    for _ in range(2):
        virtual_tank(TankSettings(speed=50), 0, 0, path, seconds=0.1, on_ready=connect)
    assert load_tank(path).model_dump(exclude_defaults=True) == load_tank(None).model_dump(
        exclude_defaults=True
    ) | {
        "bodies": {
            "vehicle": "BlueROV2",
            "healthy_coral": ["healthy_coral_1"],
            "unhealthy_coral": [],
            "bucket": ["bucket_1"],
        }
    }
    with pytest.raises(ReeftwinError, match="--force"):
        virtual_tank(TankSettings(healthy=2), 0, 0, path, seconds=0.1)


def test_a_port_in_use_is_named(tank):
    with pytest.raises(ReeftwinError, match=f"UDP port {tank.vehicle_port} is in use"):
        virtual_tank(None, tank.vehicle_port, 0, seconds=0)
    with pytest.raises(ReeftwinError, match=f"TCP port {tank.mocap_port} is in use"):
        virtual_tank(None, 0, tank.mocap_port, seconds=0)


def test_it_runs_without_torch():
    script = (
        "import sys; from reeftwin.hil.virtual_tank import virtual_tank; "
        "virtual_tank(None, 0, 0, seconds=0.05); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_serves_mavutil(tmp_path):
    from pymavlink import mavutil

    script = "import typer, reeftwin.cli.virtual_tank as it; typer.run(it.command)"
    options = (
        "--vehicle-port 0 --mocap-port 0 --speed 10 --fault leak@0.5 --parameter FS_GCS_ENABLE=0"
    )
    command = [sys.executable, "-c", script, *options.split(), "--describe", tmp_path / "TANK.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[4]
            assert load_tank(tmp_path / "TANK.toml").names_of("vehicle") == ["BlueROV2"]
            with closing(mavutil.mavlink_connection(url)) as link:
                link.mav.heartbeat_send(6, 8, 0, 0, 0)
                beat = link.wait_heartbeat(timeout=PATIENCE)
                assert (beat.type, beat.autopilot, beat.base_mode) == (12, 3, 81)
                assert link.flightmode == "MANUAL"
                link.arducopter_arm()
                text = link.recv_match(type="STATUSTEXT", blocking=True, timeout=PATIENCE)
                assert text.text == "Leak Detected"
        finally:
            process.terminate()
