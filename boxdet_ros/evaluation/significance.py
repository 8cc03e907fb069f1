"""The report of a study: medians, Friedman's test with Dunn-Bonferroni pairs, a plot, and the photos a site needs."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scikit_posthocs import posthoc_siegel_friedman
from scipy.stats import friedmanchisquare

from boxdet_ros.core.arrays import Array

_LEVEL = 0.05
_NEAR = 0.01  # of F1: as good as the best


def compare(table: Array, names: Sequence[object]) -> str:
    """Friedman's p for (groups, folds) scores, and the pairs that Dunn's test with Bonferroni's correction parts."""
    if len(table) < 3 or not np.ptp(table, axis=0).any():
        return "not tested, which needs three groups that differ"
    p = friedmanchisquare(*table).pvalue
    pairs = posthoc_siegel_friedman(table.T, p_adjust="bonferroni").to_numpy()
    parted = [
        f"{names[a]} and {names[b]} (p = {pairs[a, b]:.3f})"
        for a, b in combinations(range(len(table)), 2)
        if max(p, pairs[a, b]) < _LEVEL
    ]
    return f"Friedman p = {p:.4f}; {'these differ: ' + ', '.join(parted) if parted else 'no pair differs'}"


def photos_needed(medians: Array, cases: Sequence[str], sizes: Sequence[int], untrained: str) -> str:
    """The fewest photos with which some case comes within a point of the best of the (cases, sizes) medians."""
    good = medians >= medians.max() - _NEAR
    if good[list(cases).index(untrained), 0]:
        return "This site needs no photos: the model is within a point of the best case as it is."
    column = int(good.any(axis=0).argmax())
    case = cases[int(medians[:, column].argmax())]
    if column == len(sizes) - 1:
        return f"This site needs at least {sizes[column]} photos (case {case}): no smaller number tried does as well."
    return f"This site needs {sizes[column]} photos (case {case}): more gain under a point."


def write_report(f1: Array, cases: Sequence[str], sizes: Sequence[int], untrained: str, out: Path) -> str:
    """Write `study.md` and `study.png` for F1 (cases, sizes, folds), and return the text."""
    medians, figure = np.median(f1, axis=2), Figure((7, 4.5), layout="tight")
    axes = figure.add_subplot(xlabel="training photos", ylabel="F1: median and range over the folds", xticks=sizes)
    for case, scores, median in zip(cases, 100 * f1, 100 * medians, strict=True):
        axes.plot(sizes, median, "o-", label=case)
        axes.fill_between(sizes, scores.min(axis=1), scores.max(axis=1), alpha=0.15)
    axes.legend(title="case")
    figure.savefig(out / "study.png")
    lines = [
        f"Median F1 (the harmonic mean of AP50 and average recall) over {f1.shape[2]} folds.\n",
        "| Photos | " + " | ".join(cases) + " | Between the cases |",
        "|---" * (len(cases) + 2) + "|",
        *(
            f"| {size} | " + " | ".join(f"{100 * x:.1f}" for x in medians[:, i]) + f" | {compare(f1[:, i], cases)} |"
            for i, size in enumerate(sizes)
        ),
        "\nBetween the numbers of photos:\n",
        *(f"- {case}: {compare(scores, sizes)}" for case, scores in zip(cases, f1, strict=True) if case != untrained),
        "\n" + photos_needed(medians, cases, sizes, untrained),
    ]
    (out / "study.md").write_text("\n".join(lines) + "\n")
    return "\n".join(lines)
