"""Frames a second of the ray caster, beside MuJoCo's software renderer on the same views.

MUJOCO_GL=osmesa python benchmarks/camera_speed.py [PIXELS...]    # needs Debian's libosmesa6
"""

import sys
import time

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.policies import make_vec_env
from reeftwin.twin import load_twin
from reeftwin.twin.camera import Camera, CameraSettings, random_water, shapes_of

WORLDS, ROUNDS = 256, 7


def main(sizes: list[int]) -> None:
    environments, twin = make_vec_env("coral", WORLDS), load_twin()
    task, rng = environments.episodes.task, np.random.default_rng(0)
    layout, optics = task.draw_layout(rng, WORLDS, training=False), random_water(WORLDS, rng)
    root = task.scene.mjcf(twin)
    settings = CameraSettings()
    # MuJoCo's cameras look along -z, with y up.
    axes = Rotation.from_euler("y", settings.tilt, degrees=True).apply([(0, -1, 0), (0, 0, 1)])
    root.find("body", "vehicle/hull").add(
        "camera", name="eye", pos=settings.position, xyaxes=axes.ravel(), fovy=72
    )
    model = mujoco.MjModel.from_xml_string(root.to_xml_string())
    model.vis.quality.offsamples = 0
    data = mujoco.MjData(model)

    for size in sizes:
        camera = Camera(shapes_of(task.scene, twin), CameraSettings(width=size, height=size))
        renderer = mujoco.Renderer(model, size, size)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            renderer.scene.flags[flag] = False

        def ours(camera=camera) -> None:
            camera.from_vehicles(layout.pose, layout.objects, optics)

        def theirs(renderer=renderer) -> None:
            for pose, objects in zip(layout.pose, layout.objects, strict=True):
                data.qpos[:], data.mocap_pos[:] = pose[0], objects
                mujoco.mj_kinematics(model, data)
                mujoco.mj_camlight(model, data)
                renderer.update_scene(data, "vehicle/eye")
                renderer.render()

        seconds = np.zeros((ROUNDS, 2))
        for at in np.ndindex(seconds.shape):
            start = time.perf_counter()
            (ours, theirs)[at[1]]()
            seconds[at] = time.perf_counter() - start
        fast, slow = WORLDS / np.median(seconds, axis=0)
        print(f"{size} × {size}: {fast:,.0f} against {slow:,.0f} frames/s, {fast / slow:.0f} times")
        renderer.close()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [64, 256])
