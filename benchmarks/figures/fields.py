"""What a row of figures may hold: each key's title, its format and which direction is better."""

from collections.abc import Callable
from typing import NamedTuple


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def megabytes(n_bytes):
    return f"{n_bytes / 1e6:,.1f}".removesuffix(".0") + " MB"


def times(ratio):
    """A ratio to about two digits, since a timing does not repeat to three."""
    decimals = 2 if ratio < 0.995 else 1 if ratio < 9.95 else 0
    return f"{ratio:,.{decimals}f}x"


class Field(NamedTuple):
    title: str
    format: Callable = str
    better: int = 0  # 1 or -1 for a measure of quality on which a lead in speed depends


_PERCENT, _TENTHS, _HUNDREDTHS = "{:.1f}%".format, "{:.1f}x".format, "{:.2f}x".format

FIELDS = {
    "case": Field("Case"),
    "contender": Field("Contender"),
    "n_rows": Field("Rows", "{:,}".format),
    "seconds": Field("Time", duration),
    "predict_seconds": Field("Time to predict", duration),
    "cpu_seconds": Field("CPU time", duration),
    "extra_bytes": Field("Extra memory", megabytes),
    "peak_bytes": Field("Peak memory", megabytes),
    "input_bytes": Field("Size of the input", megabytes),
    "best_model": Field("Best model"),
    # Quality. Accuracies and shares are in percent.
    "accuracy": Field("Accuracy", "{:.2f}%".format, 1),
    "exact": Field("Exact neighbours", _PERCENT, 1),
    "mse": Field("Mean squared error", "{:.4g}".format, -1),
    "loss": Field("Loss", "{:.4g}".format, -1),
    "auc": Field("AUC", "{:.3f}".format),
    "stress": Field("Stress", "{:.6f}".format, -1),
    "excess_stress": Field("Excess stress", "{:+.2f}%".format),
    "log_loss": Field("Log loss", "{:.3f}".format),
    "error": Field("Largest error", "{:.0e}".format),
    "size": Field("Model size", lambda size: f"{size:,.1f}".removesuffix(".0")),
    "coverage": Field("Interval covers the truth", _PERCENT),
    "worst_fifth": Field("In the worst fifth", _PERCENT),
    "interval_score": Field("Interval score", lambda score: f"{float(f'{score:.4g}'):,g}", -1),
    "false_alarms": Field("Equal models called different", _PERCENT),
    # Cores and growth.
    "thread_gain": Field("Gain over one thread", _HUNDREDTHS),
    "time_growth": Field("Time / a tenth's", _HUNDREDTHS),
    "memory_growth": Field("Memory / a tenth's", _HUNDREDTHS),
    # Awkward tables, where each ratio is the fastest peer's time over fastmine's.
    "setting": Field("Setting"),
    "fit": Field("Fit", _TENTHS),
    "predict": Field("Predict", _TENTHS),
    "one_row": Field("Predict one row", _TENTHS),
    "score": Field("Score", "{:.2f}".format, 1),
    "peer_score": Field("Best peer's score", "{:.2f}".format),
    "typical": Field("Geometric mean", _TENTHS),
    "worst": Field("Worst", _TENTHS),
    "worst_call": Field("Worst call"),
}


def cells(row):
    """A row of figures as text, by column title."""
    return {
        field.title: field.format(row[key])
        for key, field in FIELDS.items()
        if row.get(key) is not None
    }
