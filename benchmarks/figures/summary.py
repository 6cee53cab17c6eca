"""The summary in docs/performance.md and the README: which comparisons it makes, and its tables."""

from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.figures import results
from benchmarks.figures.compare import WORSE_MARK, Difference, Ratio, Speed, ratios
from benchmarks.figures.fields import times
from benchmarks.figures.tables import markdown, relative, scores_worse

FASTEST = "the fastest peer"


class Headline(NamedTuple):
    task: str
    against: str
    speed: Speed
    caveat: str | None = None
    in_readme: bool = False


def _headline(task, against, *jobs, ours="fastmine", peer="", case="", in_readme=False):
    """The ratios of `ours` to `peer`, on the cases of the jobs whose names contain `case`."""
    runs = [results.load(job) for job in jobs if job in results.jobs()]
    rows = [row for run in runs for row in run.rows if case in row["case"]]
    caveat = next((run.caveat for run in runs if run.caveat), None)
    return Headline(task, against, Speed(ratios(rows, ours, peer)), caveat, in_readme)


def _defaults():
    # The peers do not prune, so the default tree is set against their times for an unpruned one.
    trees, default = ("tree_fit", "tree_pruning"), {"ours": "fastmine default"}
    sklearn, shown = {"peer": "scikit-learn"}, {"in_readme": True}
    return [
        _headline("Boosted trees, fit", "CatBoost", "boosting_field", peer="CatBoost", **shown),
        _headline("Boosted trees, fit", "ChimeraBoost", "boosting_field", peer="ChimeraBoost"),
        _headline("Additive model, fit", "EBM with two bags", "additive_field"),
        _headline("Pruned tree, fit", f"{FASTEST}, unpruned", *trees, **default, **shown),
        _headline(
            "Pruned tree, fit", "scikit-learn, unpruned", *trees, **default, **sklearn, **shown
        ),
        _headline(
            "Neighbours, tuning", "scikit-learn's grid search", "knn_tuning", **default, **shown
        ),
        _headline("Forest, fit", FASTEST, "forest_fit", **shown),
        _headline("Forest, fit", "scikit-learn", "forest_fit", **sklearn),
        _headline("Forest on mixed tables, fit", FASTEST, "forest_field"),
        _headline("Forest, predict", FASTEST, "forest_predict"),
        _headline("IncNet, fit", "scikit-learn's MLP", "incnet_accuracy", **shown),
        _headline("IncNet, predict", "scikit-learn's MLP", "incnet_predict"),
        _headline("IncNet regressor, fit", "scikit-learn's MLP", "incnet_regression"),
        _headline("Fuzzy FSM, fit", "scikit-learn's MLP", "fsm_fuzzy", ours="Gaussian", **shown),
        _headline("Map, Sammon's stress", "s_gd2", "mds_exact", case="sammon", **shown),
        _headline("A whole study and its report", "one CatBoost fit", "project_field", **shown),
        _headline("A whole study", "four scikit-learn models", "project_study"),
        _headline("Reading a file", FASTEST, "read_table", **shown),
        _headline("Scoring a file", "pandas and scikit-learn", "predict_file"),
    ]


def _other_settings():
    return [
        _headline("100 boosted trees, fit", FASTEST, "boosting_fit"),
        _headline("100 boosted trees, predict", FASTEST, "boosting_predict"),
        _headline("100 boosted trees, contributions", FASTEST, "contributions_trees"),
        _headline("Unpruned tree, fit", FASTEST, "tree_fit"),
        _headline("Unpruned tree, fit", "scikit-learn", "tree_fit", peer="scikit-learn"),
        _headline("Unpruned regression tree, fit", FASTEST, "tree_regression"),
        _headline(
            "Unpruned regression tree, fit", "scikit-learn", "tree_regression", peer="scikit-learn"
        ),
        _headline("Unpruned tree, predict", FASTEST, "tree_predict_one", "tree_predict_million"),
        _headline("Five exact neighbours", FASTEST, "knn_query"),
        _headline("Five exact neighbours", "scikit-learn", "knn_query", peer="scikit-learn"),
        _headline("Crisp FSM rules, fit", "Weka's RIPPER", "fsm_ripper", ours="rectangular"),
        _headline("Map, global stress", FASTEST, "mds_exact", case="global"),
        _headline("Map, local stress", "s_gd2", "mds_exact", case="local"),
    ]


def _awkward():
    """The models of the job on awkward tables that run with their defaults."""
    run, headlines = results.load("shapes"), []
    by_model = results.group([row for row in run.rows if "case" in row], "contender")
    for model, name, against in [
        ("tuned neighbours", "Neighbours", "scikit-learn's grid search"),
        ("forest", "Forest", FASTEST),
        ("IncNet", "IncNet", "scikit-learn's MLP"),
        ("IncNet regressor", "IncNet regressor", "scikit-learn's MLP"),
        ("FSM", "Fuzzy FSM", "scikit-learn's MLP"),
    ]:
        for call in ("fit", "predict"):
            found = [Ratio(row["case"], row[call], scores_worse(row)) for row in by_model[model]]
            headlines.append(Headline(f"{name}, {call}", against, Speed(found), run.caveat))
    return headlines


def headlines():
    """The comparisons of speed, by the title of their group. Those not yet run are left out."""
    groups = {
        "Default settings": _defaults(),
        "Default settings, awkward tables": _awkward(),
        "Other settings": _other_settings(),
    }
    return {title: [each for each in own if each.speed.ratios] for title, own in groups.items()}


def _range(values):
    return f"{times(min(values))} to {times(max(values))}"


def speed_table(shown, brief=False):
    lines = []
    for task, against, speed, caveat, _ in shown:
        line = {"Task": task, "Against": against, "Verdict": "see ‡" if caveat else speed.verdict}
        if speed.typical:
            line |= {"Typical": times(speed.typical), "Range": _range(speed.counted)}
        else:
            values = [ratio.value for ratio in speed.ratios]
            line |= {"Typical": "none", "Range": f"{_range(values)} {WORSE_MARK}"}
        outcomes, n_cases = speed.outcomes, len(speed.ratios)
        if brief:
            line["Cases won"] = f"{outcomes['faster']} of {n_cases}"
        else:
            line |= {each.title(): str(outcomes[each]) for each in ("faster", "level", "slower")}
            line["Worse quality"] = str(outcomes["worse"])
        lines.append(line)
    caveats = dict.fromkeys(f"‡ {each.caveat}" for each in shown if each.caveat)
    return "\n\n".join([markdown(lines), *caveats])


def losses_table(groups):
    """Every case of the summary in which fastmine takes longer, however slightly."""
    lines = []
    for headline in (each for group in groups.values() for each in group):
        if lost := [f"{each.case}: {each}" for each in headline.speed.ratios if each.value < 1]:
            lines.append(
                {"Task": headline.task, "Against": headline.against, "Cases": "; ".join(lost)}
            )
    for model, rows in results.group(results.load("shapes").rows, "contender").items():
        if lost := [
            f"{row['worst_call']}, with {row['setting']}: {row['worst']:.1f}x"
            for row in rows
            if row.get("worst", 1) < 1
        ]:
            task = f"Worst awkward call of {model}"
            lines.append({"Task": task, "Against": FASTEST, "Cases": "; ".join(lost)})
    return markdown(lines)


_PEERS = {
    "cart_pruned": "scikit-learn's pruned tree",
    "j48": "Weka's C4.5",
    "jrip": "Weka's RIPPER",
    "knn_tuned": "scikit-learn's tuned neighbours",
    "forest": "scikit-learn's forest",
    "mlp": "scikit-learn's MLP",
    "svc": "scikit-learn's SVC",
}
# Each model's job, its name there, and its peers. The README shows the first peer, which is the
# most accurate one of the model's kind.
_MODELS = {
    "Tree": ("tree_accuracy", "fastmine tree", ["j48", "cart_pruned", "forest"]),
    "Tree's rules (`simplify=True`)": ("tree_accuracy", "fastmine rules", ["jrip"]),
    'Crisp FSM (`membership="rectangular"`)': ("fsm_crisp", "rectangular", ["jrip", "j48"]),
    "Neighbours": ("knn_accuracy", "fastmine", ["knn_tuned", "forest"]),
    "IncNet": ("incnet_accuracy", "fastmine", ["mlp"]),
    "Fuzzy FSM": ("fsm_fuzzy", "Gaussian", ["mlp"]),
    "Forest": ("committee_accuracy", "BootstrapCommittee", ["forest"]),
    "Committee": ("committee_accuracy", "Committee", ["svc", "mlp", "forest"]),
}


def accuracy_table(brief=False):
    lines = []
    for model, (job, name, peers) in _MODELS.items():
        rows = results.load(job).rows + results.stored_peers(*peers)
        for peer in peers[:1] if brief else peers:
            difference = ours, theirs, margin = Difference.between(rows, name, peer)
            lines.append(
                {
                    "Model": model,
                    "Accuracy": f"{ours:.1f}%",
                    "Against": _PEERS[peer],
                    "Its accuracy": f"{theirs:.1f}%",
                    "Difference": f"{ours - theirs:+.2f} ± {margin:.2f}",
                    "Verdict": difference.verdict,
                }
            )
    return markdown(lines)


def field_table():
    """Losses and times on the mixed tables, as geometric means of the ratios to CatBoost's."""
    rows = results.load("boosting_field").rows
    losses, seconds = (relative(rows, key, "CatBoost") for key in ("loss", "seconds"))
    names = {"fastmine": "Boosted trees", "additive": "Additive model"}
    return markdown(
        [
            {
                "Model": names.get(name, name),
                "Loss over CatBoost's": f"{geometric_mean(own.values()):.3f}",
                "Range": f"{min(own.values()):.2f} to {max(own.values()):.2f}",
                "Speed of a fit, over CatBoost's": times(
                    1 / geometric_mean(seconds[name].values())
                ),
            }
            for name, own in losses.items()
        ]
    )


def blocks():
    """The text of each generated part of the summary and the README, by its marker."""
    groups = headlines()
    defaults, awkward, others = groups.values()
    runs = [results.load(job) for job in results.jobs()]
    machines = " and ".join(sorted({run.machine for run in runs}))
    dates = sorted(run.date for run in runs)
    period = " to ".join(dict.fromkeys([dates[0], dates[-1]]))
    return {
        "machine": f"Measured on {machines} ({period}).",
        "speed_defaults": speed_table(defaults),
        "speed_awkward": speed_table(awkward),
        "speed_others": speed_table(others),
        "speed_brief": speed_table([each for each in defaults if each.in_readme], brief=True),
        "losses": losses_table(groups),
        "field": field_table(),
        "accuracy": accuracy_table(),
        "accuracy_brief": accuracy_table(brief=True),
    }
