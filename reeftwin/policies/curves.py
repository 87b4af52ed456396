"""Learning curves."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

CURVE_COLUMNS = {"stage": str, "steps": int, "training_seconds": float, "reward": float}
"""`reward` is for each second of flight. The task's metrics follow, from the latest episodes."""


def curves_figure(curves: Mapping[str, pd.DataFrame], metric: str) -> Figure:
    """Each named curve's reward, and one of its task's metrics."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    labels = {"reward": "reward a second of flight", metric: f"{metric}, latest episodes"}
    for axes, (column, label) in zip(
        figure.subplots(1, 2, sharex=True), labels.items(), strict=True
    ):
        for curve in curves.values():
            axes.plot(curve["steps"], curve.reindex(columns=[column]))
        axes.set(xlabel="steps", ylabel=label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    for name in figure.axes[0].legend(figure.axes[0].lines, list(curves)).get_texts():
        name.set_parse_math(False)
    figure.suptitle("While training, with its exploration and its layouts (simulated)")
    return figure
