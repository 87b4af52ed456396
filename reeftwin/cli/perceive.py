from pathlib import Path
from typing import Annotated, Any

import typer

from reeftwin.cli.options import Device, Force, Json, Seed, switched_on
from reeftwin.cli.output import print_json, print_table

app = typer.Typer(
    help="Train, score and run a network that segments or detects.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DATA = "A COCO file, or its folder."
_Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that perceive train made.")]


@app.command()
def train(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help=_DATA)],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write.")],
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="MODEL", help="Go on from this model.")
    ] = None,
    detect: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Fit a detector of this, for count; repeatable."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Batches. [default: 15000; 12000 to detect]"),
    ] = None,
    pixels: Annotated[
        int | None,
        typer.Option(metavar="N", help="The side that it works at. [default: 128; 256 to detect]"),
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    force: Force = False,
) -> None:
    """Train a network on labelled images."""
    from reeftwin.perception import train_detector, train_segmenter

    options = switched_on(start_from=start_from, steps=steps, pixels=pixels, classes=detect)
    training: Any = train_detector if detect else train_segmenter
    model = training(data, out, seed=seed, device=device, force=force, **options)
    print(f"Saved {out}, which knows {', '.join(model.info.classes[not detect :])}")


@app.command()
def evaluate(
    model: _Model,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=_DATA)],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw some examples.")
    ] = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Score a network on labelled images that it wasn't trained on."""
    from reeftwin.perception import Detector, evaluate_detector, evaluate_segmenter

    scoring = evaluate_detector if (model / Detector.marker()).exists() else evaluate_segmenter
    scores = scoring(model, data, plot=plot, force=force)
    if json:
        print_json(scores.summary())
        return
    print(scores.description(), end="\n\n")
    print_table(scores.table())
    if plot:
        print(f"Saved {plot}")


@app.command()
def predict(
    model: _Model,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Pictures, videos, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    force: Force = False,
) -> None:
    """Draw a network's classes over pictures and videos."""
    from reeftwin import perception

    shares = perception.predict(model, files, out, force=force).shares
    print(f"Saved {out}, with {len(shares):,} pictures and frames, and each class's share of them")
