"""`teleop`: a person flies the twin, and each episode is kept as a run."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from reeftwin.core.arrays import Records
from reeftwin.core.errors import ReeftwinError, needing_extra
from reeftwin.core.files import PathLike, Provenance, check_output
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.datasets.run import COLUMNS, RUN_FILE, Run, RunInfo
from reeftwin.policies.demonstrations import actions_for
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.sight import Sight
from reeftwin.policies.tank_choice import setup_for
from reeftwin.policies.tasks import require_vehicles
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.autopilot import SETPOINT, Limits
from reeftwin.twin.camera import CameraSettings
from reeftwin.twin.plant import Layout

_STREAM = 4  # Keeps these layouts apart from those of `evaluate`.
_LENS, _WINDOW = CameraSettings(width=400, height=300), (800, 600)
_DEAD_ZONE = 0.15
_KEYS = "W S forward, A D turn, Q E sideways, Space grab, Enter keep, Backspace discard, Esc quit"


def teleop(
    task: str,
    out: PathLike,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    settings: dict[str, Any] | None = None,
    episodes: int | None = None,
    seed: int = 0,
) -> list[Path]:
    """Fly one vehicle through `task` by its camera, and add each episode to the folder `out`.

    An episode's time starts with your first input. Returns the new runs.
    """
    check_output(Path(out, "episode", "new"), False, RUN_FILE)
    require_vehicles(task, "`teleop`")
    twin = load_twin(twin)
    setup = setup_for(
        task, twin, tank, (settings or {}) | {"agents": 1, "dof": 3, "grab_rule": False}
    )
    numbers = (n for n in itertools.count(1) if not Path(out, f"episode-{n:03}").exists())
    rng = np.random.default_rng([seed, _STREAM])
    world, saved = Episodes.simulated(setup, twin, 1, rng), list[Path]()
    sight = Sight(world.task, twin, _LENS, "camera", setup.noise, rng, murky=False)
    made_by = Provenance(command="teleop", inputs={f"twin {twin.name}": twin.digest}, seed=seed)
    note(_KEYS)
    with _console() as console:
        while not console.closed and len(saved) != episodes:
            number = next(numbers)
            layout = world.task.new_layouts(
                np.random.default_rng([seed, _STREAM, number]), 1, False
            )
            if streams := _fly(world, layout, sight, console):
                info = RunInfo(
                    made_by=made_by,
                    frame=twin.frame,
                    tank=_with_objects(world, layout),
                    simulated=True,
                )
                saved.append(Path(out, f"episode-{number:03}"))
                Run(saved[-1].name, info, streams).save(saved[-1])
                note(f"{saved[-1]}: {_score(world)}")
    return saved


def _fly(
    world: Episodes, layout: Layout, sight: Sight, console: _Console
) -> dict[str, pd.DataFrame]:
    """The episode's streams, or none if it was discarded or never began."""
    task, state, rows = world.task, world.plant.state, list[tuple[float, ...]]()
    world.reset(np.arange(1), layout)
    while True:
        console.show(sight.images(state).colour[0, 0], _score(world), task.STEP_SECONDS)
        wanted, verdict = console.read(task.settings.limits)
        if verdict == "discard":
            return {}
        sticks = [wanted[name].item() for name in COLUMNS["setpoints"]]
        if rows or any(sticks) or wanted["grip"] > 0:
            rows.append((world.seconds[0], *state.pose[0, 0], *sticks, wanted["grip"].item()))
            if task.finished[0] or world.seconds[0] >= task.settings.seconds:
                break
            world.step(actions_for(task, wanted, state.pose))
        if verdict == "keep":
            break
    names = "pose", "setpoints", "gripper"
    table = pd.DataFrame(rows, columns=["time", *(c for name in names for c in COLUMNS[name])])
    table["raw_time"] = table["time"]
    kept = names[: 2 + task.scene.gripper] if len(rows) > 3 else ()
    return {name: table[["time", "raw_time", *COLUMNS[name]]] for name in kept}


def _score(world: Episodes) -> str:
    return ", ".join(f"{name} {each[0]:.3g}" for name, each in world.metrics().items())


def _with_objects(world: Episodes, layout: Layout) -> Tank:
    places: dict[str, list[tuple[float, float]]] = {}
    for kind, (x, y, _) in zip(world.task.scene.objects, layout.objects[0].tolist(), strict=True):
        if not np.isnan(x):
            places.setdefault(kind, []).append((x, y))
    return load_tank(world.task.scene.tank).model_copy(update={"objects": places, "bodies": {}})


class _Console:
    """A window, the keyboard and any gamepad."""

    def __init__(self, pygame: Any) -> None:
        self._pygame, self.closed = pygame, False
        self._screen, self._clock = pygame.display.set_mode(_WINDOW), pygame.time.Clock()
        self._font, self._held = pygame.font.Font(size=22), set[int]()
        self._pads: dict[int, Any] = {}
        self._axes = dict.fromkeys(range(4), 0.0)
        self._button = False
        pygame.display.set_caption("reeftwin teleop (simulated)")

    def show(self, picture: np.ndarray, score: str, seconds: float) -> None:
        """Also wait until `seconds` have passed since the last."""
        pygame = self._pygame
        surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        self._screen.blit(pygame.transform.smoothscale(surface, _WINDOW))
        for text, height in ((score, 6), (_KEYS, _WINDOW[1] - 22)):
            self._screen.blit(self._font.render(text, True, "white", "black"), (6, height))
        pygame.display.flip()
        self._clock.tick(1 / seconds)

    def read(self, limits: Limits) -> tuple[Records, str | None]:
        """The setpoints, and whether to `keep` or `discard` the episode now."""
        pygame, verdict, tapped = self._pygame, None, set()
        for event in pygame.event.get():
            match event.type:
                case pygame.QUIT:
                    self.closed = True
                case pygame.KEYDOWN:
                    self._held.add(event.key)
                    tapped.add(event.key)
                case pygame.KEYUP:
                    self._held.discard(event.key)
                case pygame.CONTROLLERDEVICEADDED:
                    pad = pygame._sdl2.controller.Controller(event.device_index)
                    self._pads[event.device_index] = pad  # It reports only while it is kept.
                case pygame.CONTROLLERDEVICEREMOVED:
                    self._axes, self._button = dict.fromkeys(self._axes, 0.0), False
                case pygame.CONTROLLERAXISMOTION:
                    push = event.value / 2**15
                    self._axes[event.axis] = push * (abs(push) > _DEAD_ZONE)
                case pygame.CONTROLLERBUTTONDOWN | pygame.CONTROLLERBUTTONUP:
                    if event.button == pygame.CONTROLLER_BUTTON_A:
                        self._button = event.type == pygame.CONTROLLERBUTTONDOWN
        self.closed |= pygame.K_ESCAPE in tapped
        if pygame.K_BACKSPACE in tapped:
            verdict = "discard"
        elif self.closed or pygame.K_RETURN in tapped:
            verdict = "keep"

        def down(*keys: int) -> int:
            return not (self._held | tapped).isdisjoint(keys)

        pad, wanted = self._axes, np.zeros((1, 1), SETPOINT)
        forward = down(pygame.K_w, pygame.K_UP) - down(pygame.K_s, pygame.K_DOWN)
        turn = down(pygame.K_a, pygame.K_LEFT) - down(pygame.K_d, pygame.K_RIGHT)
        wanted["surge"] = limits.speed * (forward or -pad[pygame.CONTROLLER_AXIS_LEFTY])
        wanted["sway"] = limits.speed * (
            down(pygame.K_q) - down(pygame.K_e) or -pad[pygame.CONTROLLER_AXIS_LEFTX]
        )
        wanted["yaw_rate"] = limits.yaw_rate * (turn or -pad[pygame.CONTROLLER_AXIS_RIGHTX])
        wanted["grip"] = 1.0 if down(pygame.K_SPACE) or self._button else -1.0
        return wanted, verdict


@contextmanager
def _console() -> Iterator[_Console]:
    with (
        needing_extra("teleop", "teleop"),
        mock.patch.dict(os.environ, PYGAME_HIDE_SUPPORT_PROMPT="1"),
    ):
        import pygame
        import pygame._sdl2.controller
    try:
        pygame.display.init()
        pygame.font.init()
        pygame._sdl2.controller.init()
        if pygame.display.get_driver() == "offscreen" and "SDL_VIDEODRIVER" not in os.environ:
            raise ReeftwinError("teleop needs a display")
        yield _Console(pygame)
    except pygame.error as error:
        raise ReeftwinError(f"teleop can't use the display: {error}") from None
    finally:
        pygame.quit()
