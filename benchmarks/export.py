"""How far the exported models are from their twins.

    python benchmarks/export.py [--gazebo] TWIN...

It compares plain MuJoCo, or with `--gazebo` Gazebo. That needs `gz` on the PATH, and no display.
"""

import copy
import json
import os
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.mixer import mix
from reeftwin.twin import load_twin
from reeftwin.twin.export import export_twin
from reeftwin.twin.export.markup import add
from reeftwin.twin.export.quantities import thrust_curve, thrusters
from reeftwin.twin.simulation import Simulation

STEP = 0.002
STICKS = np.array([0.4, 0.4, 0.4, 0.1, 0.1, 0.2])
STEADY = dict(
    zip(("surge", "sway", "heave", "roll", "pitch", "yaw"), np.diag(STICKS), strict=True),
    mixed=STICKS * (1, -0.6, 0.7, 0, 0, 0.7),
)


def twin_poses(twin, pwm, step=STEP):
    """(step, case, 7) from rest, under PWM shaped (step, case, 8)."""
    simulation = Simulation(twin, pwm.shape[1], time_step=step)
    simulation.pose[..., :3] = 0
    poses = []
    for command in pwm:
        simulation.step(command[:, None])
        poses.append(simulation.pose[:, 0].copy())
    return np.array(poses)


def gap(poses, others):
    first, second = (Rotation.from_quat(p[..., 3:], scalar_first=True) for p in (poses, others))
    distance = np.linalg.norm(poses[..., :3] - others[..., :3], axis=-1)
    return 1000 * distance, np.degrees((first.inv() * second).magnitude())


def compare_mujoco(twin, folder, cases=100):
    rng = np.random.default_rng(0)
    frequency, phase = rng.uniform(0.3, 2.5, (cases, 6)), rng.uniform(0, 2 * np.pi, (cases, 6))
    times = np.arange(0, 2, STEP)[:, None, None]
    pwm = mix(STICKS * np.sin(frequency * times + phase), twin.frame)
    expected = twin_poses(twin, pwm)[-1]
    model = mujoco.MjModel.from_xml_path(str(folder / "mujoco.xml"))
    count, ends = len(thrusters(twin)), []
    free = np.interp(pwm[..., :count], model.numeric("pwm").data, model.numeric("thrust").data)
    sagged = free / (1 + model.numeric("load_sag").data * np.abs(free).sum(-1)[..., None] / 51.4)
    losses = model.numeric("inflow_loss").data * np.sqrt(51.4 * np.abs(sagged))
    for case in range(cases):
        data = mujoco.MjData(model)
        for thrust, loss in zip(sagged[:, case], losses[:, case], strict=True):
            data.ctrl[:count] = thrust - loss * data.actuator_velocity[:count]
            mujoco.mj_step(model, data)
        ends.append(data.qpos.copy())
    for name, (mm, degrees) in (
        ("MuJoCo's error", gap(np.array(ends), expected)),
        ("the motion itself", gap(np.array([0, 0, 0, 1, 0, 0, 0]), expected)),
    ):
        print(
            f"  {name}: median {np.median(mm):.1f} mm, {np.median(degrees):.2f}°; "
            f"95% {np.percentile(mm, 95):.1f} mm, {np.percentile(degrees, 95):.2f}°"
        )


def gazebo_poses(folder, newtons, seconds):
    """Milliseconds, and poses shaped (time, case, 7). Each row of thrusts gets its own model."""
    tree = ElementTree.parse(folder / "world.sdf")
    world = tree.find("world")
    exported = world.find("model")
    world.remove(exported)
    trigger = system(world, "triggered-publisher", "TriggeredPublisher")
    add(trigger, "input", type="gz.msgs.Empty", topic="/start")
    for case, row in enumerate(newtons):
        model = copy.deepcopy(exported)
        model.set("name", f"case{case}")
        add(model, "pose", (0, 0, 20 * case, 0, 0, 0))
        for namespace in model.iter("namespace"):
            namespace.text = f"case{case}"
        for joint, thrust in zip(model.iter("joint_name"), row, strict=True):
            topic = f"/model/case{case}/joint/{joint.text}/cmd_thrust"
            add(trigger, "output", f"data: {thrust}", type="gz.msgs.Double", topic=topic)
        world.append(model)
    tree.write(folder / "cases.sdf")

    environment = os.environ | {"GZ_IP": "127.0.0.1", "GZ_PARTITION": f"export-{os.getpid()}"}

    def gz(*arguments, **options):
        return subprocess.Popen(["gz", *arguments], env=environment, text=True, **options)

    log = folder / "poses.jsonl"
    server = gz("sim", "-s", "-v2", f"--iterations={round(seconds * 1000)}", folder / "cases.sdf")
    with log.open("w") as file:
        echo = gz(
            "topic", "-e", "--json-output", "-t/world/open_water/dynamic_pose/info", stdout=file
        )
    try:
        for _ in range(12):  # The server is still starting, and a lone message is often lost.
            gz("topic", "-t", "/start", "-m", "gz.msgs.Empty", "-p", " ").wait()
        control = ("--reqtype=gz.msgs.WorldControl", "--reptype=gz.msgs.Boolean", "--timeout=5000")
        gz(
            "service",
            "-s/world/open_water/control",
            *control,
            "--req=pause: false",
            stdout=subprocess.DEVNULL,
        ).wait()
        server.wait(300)
    finally:
        echo.terminate()
        server.terminate()
    samples = {}
    for message in map(json.loads, filter(str.strip, log.read_text().splitlines()[:-1])):
        stamp, bodies = message["header"]["stamp"], {p["name"]: p for p in message["pose"]}
        samples[round(int(stamp.get("sec", 0)) * 1000 + stamp.get("nsec", 0) / 1e6)] = [
            [body["position"].get(axis, 0) for axis in "xyz"]
            + [body["orientation"].get(part, 0) for part in "wxyz"]
            for body in (bodies[f"case{case}"] for case in range(len(newtons)))
        ]
    samples.pop(0, None)
    poses = np.array(list(samples.values()))
    poses[..., 2] -= 20 * np.arange(len(newtons))
    return np.array(list(samples)), poses


def system(parent, library, name):
    return add(
        parent, "plugin", filename=f"gz-sim-{library}-system", name=f"gz::sim::systems::{name}"
    )


def compare_gazebo(twin, folder, seconds=6):
    """Gazebo's thrusters take newtons at once, so the twin's are made as plain."""
    twin = twin.with_parameters(thrust_delay=0, thrust_lag=0, inflow_loss=0, load_sag=0)
    pwm = mix(np.array(list(STEADY.values())), twin.frame)
    gains = [thruster.gain for thruster in thrusters(twin)]
    newtons = np.interp(pwm[:, : len(gains)], *thrust_curve(twin)) * gains
    steps, poses = gazebo_poses(folder / "gazebo", newtons, seconds)
    expected = twin_poses(twin, np.tile(pwm, (1000 * seconds, 1, 1)), 0.001)[steps - 1]
    early, middle, late = np.searchsorted(steps, (100, 2000, steps[-1] - 100))
    rest, (mm, degrees) = np.array([0, 0, 0, 1, 0, 0, 0]), gap(poses[middle], expected[middle])
    for case, name in enumerate(STEADY):
        turning = name in ("roll", "pitch", "yaw")
        start, end = (
            [gap(p[early, case], rest)[turning] for p in (poses, expected)],
            [gap(p[late, case], p[-1, case])[turning] for p in (poses, expected)],
        )
        print(
            f"  Gazebo, {name}: acceleration {start[0] / start[1] - 1:+.2%}, "
            f"final speed {end[0] / end[1] - 1:+.2%}; "
            f"after 2 s {mm[case]:.1f} mm, {degrees[case]:.2f}°"
        )


if __name__ == "__main__":
    for source in (each for each in sys.argv[1:] if each != "--gazebo"):
        print(source, flush=True)
        opened = load_twin(source).model_copy(update={"scene": None})
        with tempfile.TemporaryDirectory() as scratch:
            compare = compare_gazebo if "--gazebo" in sys.argv else compare_mujoco
            compare(opened, export_twin(opened, scratch))
