"""The report's charts, from the figures in a project's results."""

from typing import Any

import numpy as np

from fastmine.data.wording import amount
from fastmine.project.report.svg import Axis, Chart, compact, day, percent

_N_SHADES = 6


def of_targeting(found: dict[str, Any], label: str) -> list[Chart]:
    shares, recall, precision = found["shares"], found["recall"], found["precision"]
    base_rate, own, threshold = found["base_rate"], found["calibration"], found["threshold"]
    gains = Chart(
        "Gains",
        Axis("rows taken, the likeliest first", 0, 1, percent),
        Axis("cases found", 0, 1, percent),
        f"The share of all {label} that is found. Picking at random follows the dashed line.",
    )
    gains.line([0, 1], [0, 1], "dashed").line([0, *shares], [0, *recall])
    gains.dots([threshold["share"]], [threshold["recall"]], "dot chosen")
    trade = Chart(
        "Precision and recall",
        Axis("recall: cases found", 0, 1, percent),
        Axis.around("precision", 0, precision, threshold["precision"], spell=percent),
        f"The share of the rows taken that are {label}. The dashed line is that of all rows.",
    )
    trade.line([0, 1], [base_rate] * 2, "dashed").line(recall, precision)
    trade.dots([threshold["recall"]], [threshold["precision"]], "dot chosen")
    top = min(1.05 * max(*own["high"], *own["stated"]), 1)
    calibration = Chart(
        "Calibration",
        Axis("stated probability", 0, top, percent),
        Axis("observed rate", 0, top, percent),
        "Groups of rows, with 95% intervals. Probabilities that hold lie on the dashed line.",
    )
    calibration.line([0, top], [0, top], "dashed")
    for stated, low, high in zip(own["stated"], own["low"], own["high"], strict=True):
        calibration.line([stated, stated], [low, high], "whisker")
    calibration.dots(own["stated"], own["observed"])
    by_cost = threshold["title"] != "F1"
    choice = Chart(
        f"{threshold['title']} by threshold",
        Axis.around("threshold", 0, threshold["thresholds"]),
        Axis.around(threshold["title"].lower() if by_cost else "F1", 0, threshold["figures"]),
        "Lower is better." if by_cost else "F1 balances precision and recall. Higher is better.",
    )
    choice.line(threshold["thresholds"], threshold["figures"])
    choice.dots([threshold["recommended"]], [threshold["figure"]], "dot chosen")
    return [gains, trade, calibration, choice]


def of_residuals(found: dict[str, Any]) -> list[Chart]:
    span, grid = found["span"], np.array(found["grid"])
    density = Chart(
        "Predicted against true",
        Axis("predicted", *span),
        Axis("true", *span),
        "Darker cells have more rows. Exact predictions lie on the dashed line.",
    )
    edges, shades = np.linspace(span[0], span[1], len(grid) + 1), np.ceil(_N_SHADES * grid**0.4)
    for shade in range(1, _N_SHADES + 1):
        cells = [(edges[i : i + 2], edges[j : j + 2]) for i, j in np.argwhere(shades == shade)]
        density.boxes(cells, shade / _N_SHADES)
    density.line(span, span, "dashed")
    predicted, (low, middle, high) = found["predicted"], found["quantiles"]
    across = Axis.around("predicted", predicted)
    spread = Chart(
        "Errors by prediction",
        across,
        Axis.around("true minus predicted", low, high, 0),
        "The median error, and a band that holds nine rows in ten.",
    )
    spread.band(predicted, low, high).line([across.low, across.high], [0, 0], "dashed")
    spread.line(predicted, middle).dots(predicted, middle)
    reach, shares = found["reach"], found["shares"]
    errors = Chart(
        "The errors",
        Axis("true minus predicted", -reach, reach),
        Axis.around("rows", 0, shares, spell=percent),
        "Without the largest hundredth.",
    )
    edges = np.linspace(-reach, reach, len(shares) + 1)
    errors.boxes([(edges[i : i + 2], (0, share)) for i, share in enumerate(shares)], 0.7)
    return [density, spread, errors]


def of_time(found: dict[str, Any]) -> Chart:
    times, losses, title = found["times"], found["losses"], found["title"]
    across = Axis.around("time", times, spell=day if found["are_dates"] else compact)
    caption = "Periods with equally many test rows. Lower is better."
    chart = Chart(f"{title} over time", across, Axis.around(title, 0, losses), caption)
    return chart.line(times, losses).dots(times, losses)


def of_effects(curves: list[dict[str, Any]]) -> list[Chart | dict[str, Any]]:
    """A chart for a number, and a list of bars for levels. All have one scale."""
    ends = [np.add(own["effects"], s * np.array(own["margins"])) for own in curves for s in (-1, 1)]
    scale = Axis.around("effect", 0, *ends)
    return [(_bars if "levels" in own else _curve)(own, scale) for own in curves]


def _curve(own: dict[str, Any], scale: Axis) -> Chart:
    values, effects, margins = (np.array(own[key]) for key in ("values", "effects", "margins"))
    across = Axis.around("", values, spell=day if own["are_dates"] else compact)
    missing = "" if own["missing"] is None else f"If it is missing: {amount(own['missing'], 4)}."
    chart = Chart(own["name"], across, scale, _caption(own, missing))
    chart.line([across.low, across.high], [0, 0], "dashed")
    return chart.band(values, effects - margins, effects + margins).line(values, effects)


def _bars(own: dict[str, Any], scale: Axis) -> dict[str, Any]:
    n_shown, n_levels = len(own["levels"]), own["n_levels"]
    decimals = int(np.clip(2 - np.floor(np.log10(scale.high - scale.low)), 0, 12))
    rows = zip(own["levels"], own["effects"], own["margins"], strict=True)
    return {
        "title": own["name"],
        "bars": [
            bar(name, effect, margin, scale, f"{effect:+z,.{decimals}f}")
            for name, effect, margin in rows
        ],
        "caption": _caption(
            own, f"The {n_shown} commonest of {n_levels:,} levels." * (n_shown < n_levels)
        ),
    }


def _caption(own: dict[str, Any], remark: str) -> str:
    partner = f" It acts mainly together with {own['partner']}." * bool(own["partner"])
    return (remark + partner).strip()


def bar(name: str, value: float, margin: float, scale: Axis, text: str) -> dict[str, Any]:
    """A bar from 0 with whiskers, in per cent of the scale."""
    places = 100 * scale.shares([min(value, 0), max(value, 0), value - margin, value + margin])
    start, end, low, high = places.round(1).tolist()
    return {"name": name, "start": start, "end": end, "low": low, "high": high, "text": text}


def of_importances(drivers: dict[str, Any], limit: int) -> list[dict[str, Any]]:
    """Bars for the columns that matter, as shares of the model's loss."""
    rows = [(name, *drivers["importance"][name]) for name in drivers["important"][:limit]]
    scale = Axis.around("", 0, [rise + 2 * error for _, rise, error in rows])
    return [
        bar(name, rise, 2 * error, scale, f"+{100 * rise:,.{int(rise < 0.1) + (rise < 0.01)}f}%")
        for name, rise, error in rows
    ]
