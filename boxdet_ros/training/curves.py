"""A run's history as a table and a plot."""

from pathlib import Path

from matplotlib.figure import Figure

from boxdet_ros.training.loss import LOSS_NAMES


def write_curves(history: list[dict[str, float]], out: Path) -> None:
    """Write `history.csv` and `curves.png`, once there is an epoch to show."""
    if not history:
        return
    rows = [list(history[-1]), *([f"{epoch.get(name, 0):.5g}" for name in history[-1]] for epoch in history)]
    (out / "history.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    figure = Figure((9, 3.5), layout="tight")
    for place, (title, names) in enumerate(
        {"training loss": LOSS_NAMES, "validation": ("map50", "map50_95")}.items(), 1
    ):
        axes = figure.add_subplot(1, 2, place, title=title, xlabel="epoch")
        for name in names:
            axes.plot(
                [epoch["epoch"] for epoch in history], [epoch.get(name, 0) for epoch in history], ".-", label=name
            )
        axes.legend()
    figure.savefig(out / "curves.png")
