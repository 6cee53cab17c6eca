"""A bar chart of the columns that a model relies on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmine.data.wording import count
from fastmine.plot import style

_MAX_COLUMNS = 20


def feature_weights(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each of the 20 columns that a model relies on most.

    Columns of weight 0 are only counted.

    Parameters
    ----------
    model : estimator
        A fitted model with `feature_weights_` or `feature_importances_`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import fastmine as fm
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> fm.plot.feature_weights(fm.SSVTreeClassifier().fit(X, y)).get_title()
    'Feature importances'
    """
    for kind in ("weights", "importances"):
        if (weights := getattr(model, f"feature_{kind}_", None)) is not None:
            break
    else:
        raise TypeError(
            "plot.feature_weights takes a fitted model with feature_weights_ or "
            f"feature_importances_, which this {type(model).__name__} lacks"
        )
    weights = np.asarray(weights, dtype=np.float64)
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(weights))])
    shown = np.argsort(-weights, kind="stable")
    shown = shown[weights[shown] != 0][:_MAX_COLUMNS]
    ax = style.axes_or_new(ax, height=1.4 + 0.25 * len(shown))
    ax.barh(np.arange(len(shown)), weights[shown], color=style.COLOURS[0])
    style.label_ticks(ax, "y", [style.as_text(names[j]) for j in shown])
    ax.set(ylim=(max(len(shown), 1) - 0.5, -0.5), xlabel=kind.removesuffix("s"))
    ax.set_xlim(left=min(weights.min(), 0))
    n_used = int(np.count_nonzero(weights))
    cut = f"The {len(shown)} greatest of {n_used:,}." * (len(shown) < n_used)
    unused = f"Not used: {count(len(weights) - n_used, 'column')}." * (n_used < len(weights))
    style.add_title(ax, f"Feature {kind}", cut, unused)
    return ax
