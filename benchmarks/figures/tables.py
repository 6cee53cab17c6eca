"""The full tables of each job, in Markdown, with one figure to a cell."""

from functools import partial
from statistics import fmean, geometric_mean

from benchmarks.figures import results
from benchmarks.figures.compare import WORSE_MARK, Ratio, is_worse, ratios
from benchmarks.figures.fields import FIELDS, cells, times
from benchmarks.figures.results import group

_MEANS = {"accuracy": fmean, "log_loss": fmean, "size": geometric_mean, "seconds": geometric_mean}


def markdown(rows, caption=None):
    """A table of rows that map column titles to text."""
    titles = list(dict.fromkeys(title for row in rows for title in row))
    body = ([row.get(title, "") for title in titles] for row in rows)
    table = "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *body])
    return f"{caption}:\n\n{table}" if caption else table


def listing(rows, references=()):
    """A line for each case and contender, with its time over that of each reference contender.

    The reference is the first contender unless others are named.
    """
    contenders, lines = list(group(rows, "contender")), []
    for case_rows in group(rows, "case").values():
        by_name = {row["contender"]: row for row in case_rows}
        for row in case_rows:
            lines.append(cells(row if len(contenders) > 1 else row | {"contender": None}))
            for name in references or contenders[:1]:
                if name in by_name and row is not by_name[name] and "seconds" in row:
                    ratio = Ratio.between(by_name[name], row)
                    text = str(ratio) if row.get("peer") else times(ratio.value)
                    lines[-1][f"Time relative to {name}"] = text
    return [markdown(lines)]


def by_set(rows, peers=(), size="Rules"):
    """A table for each figure, with a column for each contender and for stored `peers`."""
    sets, tables = group(rows, "case"), []
    rows = rows + [row for row in results.stored_peers(*peers) if row["case"] in sets]
    for key, mean in _MEANS.items():
        field, having = FIELDS[key], [row for row in rows if key in row]
        if not having:
            continue
        lines = {
            name: {"Set": name} | {row["contender"]: field.format(row[key]) for row in own}
            for name, own in group(having, "case").items()
        }
        means = {
            name: field.format(mean(row[key] for row in own))
            for name, own in group(having, "contender").items()
        }
        if key == "seconds":
            ours = rows[0]["contender"]
            for ratio in ratios(rows, ours):
                lines[ratio.case][f"Peer's time relative to {ours}"] = str(ratio)
        last = {"Set": "mean" if mean is fmean else "geometric mean"} | means
        tables.append(markdown([*lines.values(), last], size if key == "size" else field.title))
    return tables


def crossed(rows, key):
    """One figure, with the cases down the side and the contenders across."""
    lines = [
        {"Case": case} | {row["contender"]: FIELDS[key].format(row[key]) for row in own}
        for case, own in group(rows, "case").items()
    ]
    return [markdown(lines)]


def relative(rows, key, reference):
    """By contender and case, a figure over that of the reference contender."""
    theirs = {row["case"]: row[key] for row in rows if row["contender"] == reference}
    return {
        name: {row["case"]: row[key] / theirs[row["case"]] for row in own if row["case"] in theirs}
        for name, own in group(rows, "contender").items()
    }


def field_tables(rows, reference="CatBoost"):
    """Each loss over the reference's, and then the times."""
    losses = relative(rows, "loss", reference)
    lines = [
        {"Table": case} | {name: f"{own[case]:.3f}" for name, own in losses.items() if case in own}
        for case in group(rows, "case")
    ]
    means = {name: f"{geometric_mean(own.values()):.3f}" for name, own in losses.items()}
    return [
        markdown([*lines, {"Table": "geometric mean"} | means], f"Loss over {reference}'s"),
        f"Time to fit:\n\n{crossed(rows, 'seconds')[0]}",
        f"Time to predict the test rows:\n\n{crossed(rows, 'predict_seconds')[0]}",
    ]


def readable_tables(rows):
    """For classes and then for numbers: each loss over CART's, and the other figures."""
    tables = []
    for title, has_classes in (("Log loss", True), ("RMSE", False)):
        own = [row for row in rows if ("auc" in row) == has_classes]
        losses = relative(own, "loss", "CART")
        own = [row | {"loss": losses[row["contender"]][row["case"]]} for row in own]
        tables.append(_with_means(own, "loss", "{:.3f}".format, f"{title} over CART's"))
        for key in ["auc"] * has_classes + ["size", "seconds"]:
            tables.append(_with_means(own, key, FIELDS[key].format, FIELDS[key].title))
    return tables


def interval_tables(rows):
    """The coverage of all rows and of the worst fifth, and each score over that of the peer."""
    scores = relative(rows, "interval_score", "LightGBM CQR")
    rows = [row | {"interval_score": scores[row["contender"]][row["case"]]} for row in rows]
    return [
        *(
            _with_means(rows, key, FIELDS[key].format, FIELDS[key].title)
            for key in ("coverage", "worst_fifth")
        ),
        _with_means(rows, "interval_score", "{:.3f}".format, "Interval score over CQR's"),
    ]


def _with_means(rows, key, spell, title):
    is_share = key in ("auc", "coverage", "worst_fifth")
    mean, name = (fmean, "mean") if is_share else (geometric_mean, "geometric mean")
    lines = [
        {"Table": case} | {row["contender"]: spell(row[key]) for row in own}
        for case, own in group(rows, "case").items()
    ]
    by_contender = group(rows, "contender").items()
    means = {contender: spell(mean(row[key] for row in own)) for contender, own in by_contender}
    return markdown([*lines, {"Table": name} | means], title)


def scores_worse(row):
    """Whether fastmine scores below the best peer, in a row of the job on awkward tables."""
    return "score" in row and is_worse(row, {"score": row["peer_score"]})


def awkward(rows):
    """The overview by setting, and then a table for each model."""
    overview = [cells(row) for row in rows if "setting" in row]
    tables = [markdown(overview, "Over all calls and tables, by time alone")]
    for model, own in group([row for row in rows if "case" in row], "contender").items():
        lines = [cells(row | {"contender": None}) for row in own]
        for line, row in zip(lines, own, strict=True):
            for key in ("fit", "predict", "one_row") if scores_worse(row) else ():
                line[FIELDS[key].title] += f" {WORSE_MARK}"
        tables.append(markdown(lines, f"{model[0].upper()}{model[1:]}, on all cores"))
    return tables


# The jobs that are not laid out by a plain `listing`.
LAYOUTS = {
    "additive_field": partial(field_tables, reference="EBM"),
    "beam_optimal": by_set,
    "boosting_field": field_tables,
    "committee_accuracy": partial(by_set, peers=("forest", "mlp", "svc")),
    "fsm_crisp": partial(by_set, peers=("jrip", "j48")),
    "fsm_fuzzy": partial(by_set, size="Nodes"),
    "fsm_prior": partial(crossed, key="accuracy"),
    "incnet_accuracy": partial(by_set, size="Units in a network"),
    "interrupt": partial(crossed, key="seconds"),
    "intervals_field": interval_tables,
    "knn_accuracy": partial(by_set, peers=("knn_tuned", "forest")),
    "knn_tuning": partial(listing, references=("fastmine default", "fastmine k and p")),
    "readable_field": readable_tables,
    "shapes": awkward,
    "tree_accuracy": partial(by_set, peers=("cart_pruned", "j48", "jrip"), size="Leaves or rules"),
}


def render(job, run):
    """A job's tables, and where they were measured."""
    blocks = LAYOUTS.get(job, listing)(run.rows)
    if any(WORSE_MARK in block for block in blocks):
        blocks.append(f"{WORSE_MARK} fastmine's quality is worse, so this ratio is no lead.")
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    blocks.append(f"Job `{job}`, measured on {run.date} on {run.machine}, with {versions}.")
    return "\n\n".join([f"**{run.caveat}**", *blocks] if run.caveat else blocks)
