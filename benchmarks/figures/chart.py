"""The summary's chart: the ratio of every case, on a logarithmic axis."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.figures.compare import TIMING_NOISE

_STYLES = {
    "faster": {"marker": "o", "color": "#2474b5", "alpha": 0.7},
    "level": {"marker": "o", "color": "#777777", "alpha": 0.8},
    "slower": {"marker": "o", "color": "#d1492e"},
    "worse quality, so no lead": {"marker": "x", "color": "#c98a00"},
    "typical": {"marker": "|", "color": "black", "markersize": 13, "markeredgewidth": 2},
}


def draw(groups):
    """A panel for each group of headlines, and a line of dots for each headline."""
    heights = [len(headlines) for headlines in groups.values()]
    figure = Figure(figsize=(9, 1.6 + 0.25 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, headlines) in zip(panels, groups.items(), strict=True):
        for y, headline in enumerate(headlines):
            for ratio in headline.speed.ratios:
                style = "worse quality, so no lead" if ratio.outcome == "worse" else ratio.outcome
                axes.plot(ratio.value, y, markersize=5, **_STYLES[style])
            if headline.speed.typical:
                axes.plot(headline.speed.typical, y, **_STYLES["typical"])
        labels = [f"{each.task}, against {each.against}" for each in headlines]
        axes.set_yticks(range(len(labels)), labels, fontsize=8.5)
        axes.set(xscale="log", ylim=(len(labels) - 0.4, -0.6))
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.axvspan(1 / TIMING_NOISE, TIMING_NOISE, color="#dddddd", zorder=0)
        axes.grid(color="#eeeeee")
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.tick_params(which="both", length=0, labelbottom=True)
        axes.spines[:].set_visible(False)
    panels[-1].set_xlabel("The peer's time over fastmine's. The grey band is timing noise.")
    keys = [Line2D([], [], linestyle="", label=name, **style) for name, style in _STYLES.items()]
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)
    return figure
