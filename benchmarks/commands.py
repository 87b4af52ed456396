"""Each command that ends by itself, and its function, on an input and one ten times as large.

    python benchmarks/commands.py OUT [COMMAND...]

The inputs are simulated, from a vehicle and seeds that nothing was tuned to. A command's time is
its whole process, and a function's is its call, once the libraries and kernels are loaded.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from reeftwin import datasets, identification, perception, policies, workflows
from reeftwin.core.video import writing_video
from reeftwin.twin import load_twin
from reeftwin.twin.export import export_twin
from reeftwin.workflows.simulated_dive import simulated_dive


def prepare(out: Path) -> None:
    vehicle = load_twin("wu").with_parameters(net_buoyancy=0.4, quadratic_drag=(70, 110, 120))
    for size in (1, 10):
        run = simulated_dive(vehicle, "dive", 60 * size, seed=90 + size)
        run.save(out / f"run-{size}")
        run.to_frame().to_csv(out / f"log-{size}.csv")
        workflows.synthesize("coral", out / f"images-{size}", images=100 * size, seed=90)
    identification.identify(out / "run-1", out / "twin.json", trials=2)
    policies.train("coral", out / "policy", steps=200_000, seed=90)
    perception.train_segmenter(out / "images-1", out / "segmenter", steps=200)
    workflows.synthesize("school", out / "fish", images=30, settings={"agents": 300}, seed=90)
    perception.train_detector(out / "fish", out / "detector", steps=200)
    pictures = [
        np.asarray(Image.open(each).resize((1920, 1080))) for each in out.glob("fish/images/*")
    ]
    for size in (1, 10):
        with writing_video(out / f"video-{size}.mp4", False) as add:
            for frame in range(30 * size):
                add(frame / 30, np.roll(pictures[frame // 30], 8 * frame, axis=1))
    workflows.init_project(out / "project", virtual=True)


def cases(at: Path, n: int) -> dict[str, tuple]:
    """For each: the command's words, and the function with its arguments and keywords."""
    run, twin, policy, new = at / f"run-{n}", at / "twin.json", at / "policy", at / "new"
    images, video, log = at / f"images-{n}", at / f"video-{n}.mp4", at / f"log-{n}.csv"
    segmenter, detector = at / "segmenter", at / "detector"
    return {
        "init": ((new,), workflows.init_project, {}),
        "status": ((at / "project",), workflows.status, {}),
        "import": ((log,), datasets.import_run, {"out": new}),
        "check": ((run,), datasets.check, {"plot": new / "a.png"}),
        "identify": ((run,), identification.identify, {"out": new / "twin.json"}),
        "gap": ((twin, run), identification.gap, {"report": new / "gap.html"}),
        "design": ((twin,), identification.design, {"out": new / "plan.json", "seconds": 12 * n}),
        "export": ((twin,), export_twin, {"out": new}),
        "export policy": ((policy,), policies.export_policy, {"out": new / "policy.onnx"}),
        "train": (("coral",), policies.train, {"out": new, "steps": 50_000 * n}),
        "tune": (
            ("coral",),
            policies.tune,
            {"out": new / "r.toml", "trials": 2, "steps": 20_000 * n, "episodes": 20},
        ),
        "evaluate": ((policy,), policies.evaluate, {"episodes": 100 * n, "plot": new / "a.png"}),
        "compare": (([policy],), policies.compare, {"episodes": 100 * n}),
        "synthesize": (("coral",), workflows.synthesize, {"out": new, "images": 200 * n}),
        "perceive train": ((images,), perception.train_segmenter, {"out": new, "steps": 30 * n}),
        "perceive evaluate": ((segmenter, images), perception.evaluate_segmenter, {}),
        "perceive predict": ((segmenter, video), perception.predict, {"out": new}),
        "count": ((video,), perception.count, {"model": detector, "out": new}),
    }


def as_command(name: str, arguments: tuple, keywords: dict) -> tuple[float, float]:
    """Its seconds, and its most memory in GB."""
    words = [*name.removesuffix(" policy").split(), *np.hstack(arguments)]
    words += [word for key, value in keywords.items() for word in (f"--{key}", value)]
    start, most = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "reeftwin", *map(str, words)], **quiet)
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, words
    return time.perf_counter() - start, most / 1e9


def main(out: Path, names: list[str]) -> None:
    if not (out / "project").exists():
        prepare(out)
    rows = {}
    for name in names or cases(out, 1):
        row = rows[name] = {}
        for size, label in ((1, "warm-up"), (1, "small"), (10, "large")):
            arguments, function, keywords = cases(out, size)[name]
            if label == "large" and (arguments, keywords) == cases(out, 1)[name][::2]:
                continue
            shutil.rmtree(out / "new", ignore_errors=True)
            start = time.perf_counter()
            function(*arguments, **keywords)
            if label != "warm-up":
                row[f"{label}: function"] = time.perf_counter() - start
                shutil.rmtree(out / "new", ignore_errors=True)
                row[f"{label}: command"], row["GB"] = as_command(name, arguments, keywords)
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
