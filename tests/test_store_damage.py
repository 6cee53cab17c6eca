"""Whatever a file holds, loading gives a `DataError` or a model that works."""

import json
import os
import pickle
import random
import runpy
import struct
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from sklearn.base import clone

import fastmine as fm
from fastmine.models.neighbors import codec as neighbors
from fastmine.store import archive, load, save

SAVED = Path(__file__).parent / "saved"
EXAMPLES = runpy.run_path(str(SAVED / "examples.py"))
MODELS, answers, table = EXAMPLES["MODELS"], EXAMPLES["answers"], EXAMPLES["table"]
X, LABELS, TARGETS = table()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastmine"


def kept(name):
    return min(SAVED.glob(f"format*/{name}.fastmine"))


class Opened:
    """A file's members, to alter and to zip again with right checksums."""

    def __init__(self, source):
        with ZipFile(source) as members:
            self.members = {name: bytearray(members.read(name)) for name in members.namelist()}
        self.document = json.loads(self.members["model.json"])

    def at(self, place):
        value = self.document
        for key in place.split("."):
            value = value[int(key) if key.isdigit() else key]
        return value

    def array(self, reference):
        position, dtype, shape = reference["$array"]
        return np.frombuffer(self.members[f"arrays/{position}"], dtype).reshape(shape)

    def replace(self, reference, array):
        self.members[f"arrays/{reference['$array'][0]}"] = bytearray(array.tobytes())
        reference["$array"][1:] = array.dtype.str, list(array.shape)

    def write(self, path):
        with ZipFile(path, "w") as members:
            for name, data in (self.members | {"model.json": json.dumps(self.document)}).items():
                members.writestr(name, data)
        return path


def test_a_file_that_is_cut_off_or_altered_is_refused(path):
    data, expected = kept("baseline").read_bytes(), answers("baseline", load(kept("baseline")))
    for size in range(40, len(data), 37):
        path.write_bytes(data[:size])
        with pytest.raises(fm.DataError, match="cut off"):
            load(path)
    n_refused = 0
    for i in range(0, len(data), 3):
        path.write_bytes(data[:i] + bytes([data[i] ^ 1 << i % 8]) + data[i + 1 :])
        try:
            loaded = load(path)
        except fm.DataError:
            n_refused += 1
        else:  # such as a member's date
            np.testing.assert_equal(answers("baseline", loaded), expected)
    assert n_refused > len(data) / 6


def test_what_is_no_model_is_refused(path):
    with pytest.raises(fm.DataError, match="cannot be opened"):
        load(path)
    for data in (b"", b"a,b\n1,2\n", pickle.dumps(fm.Baseline())):
        path.write_bytes(data)
        with pytest.raises(fm.DataError, match="is not a model"):
            load(path)
    for name in ("table.csv", "model.json"):
        with ZipFile(path, "w") as members:
            members.writestr(name, "[]")
        with pytest.raises(fm.DataError, match="is not a model"):
            load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    file = Opened(kept("tree"))
    file.document |= {"version": archive.VERSION + 1, "model": {"$new": []}}
    with pytest.raises(fm.DataError, match=r"newer format.*upgrade"):
        load(file.write(path))


def test_a_size_that_the_file_cannot_fill_is_damage(path):
    data = bytearray(kept("tree").read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 2**31)  # the last member's size
    path.write_bytes(data)
    with pytest.raises(fm.DataError, match="is damaged"):
        load(path)


def test_sizes_beyond_the_memory_are_refused_before_reading(path, monkeypatch):
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as members:
        members.writestr("model.json", bytes(10**7))
    monkeypatch.setattr("fastmine.limits.available_bytes", lambda: 10**8)
    with pytest.raises(fm.DataError, match=r"needs 0\.5 GB of memory"):
        load(path)


def test_a_lack_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(neighbors, "Index", lambda *_: np.empty(2**58))
    with pytest.raises(fm.DataError, match="needs more memory"):
        load(kept("knn"))


def test_a_document_past_the_limit_is_neither_read_nor_written(path, monkeypatch):
    model = load(kept("tree"))
    monkeypatch.setattr(archive, "MAX_DOCUMENT_BYTES", 1000)
    for use in (lambda: load(kept("tree")), lambda: save(model, path)):
        with pytest.raises(fm.DataError, match="the limit is 1,000"):
            use()


def test_models_nested_past_the_limit_are_refused(path):
    file = Opened(kept("tree"))
    for _ in range(100):
        file.document["model"] = {"type": "frozen", "model": file.document["model"]}
    with pytest.raises(fm.DataError, match="nested more than 32 deep"):
        load(file.write(path))


def test_a_parameter_of_a_later_release_names_that_release(path):
    file = Opened(kept("tree"))
    file.document["written_by"], file.at("model.parameters")["novelty"] = "9.1", 1
    with pytest.raises(fm.DataError, match=r"needs the fastmine that wrote it, 9\.1: .*novelty"):
        load(file.write(path))


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("tree", "type", "os.system", "type is 'os.system', which is unknown"),
        ("tree", "classes", {"$pickle": ["80"]}, "no known kind of value"),
        ("tree", "classes", {"$array": [0, "|O", [1]]}, "impossible type"),
        ("tree", "trees.0.nodes.right", 1000, "not a tree"),
        ("tree", "trees.0.nodes.right", -1, "not a tree"),
        ("tree", "trees.0.nodes.column", 5, "nodes.column"),
        ("tree", "trees.0.nodes.threshold", 1.0, "a leaf that rows pass"),
        ("tree", "trees.0.decisions", 3, "decisions"),
        ("tree_oblique", "trees.0.nodes.first_term", 10**6, "terms"),
        ("tree_oblique", "trees.0.terms.index", 5, "terms.index"),
        ("tree_simplified", "rule_list.rules", [], "do not end in a default"),
        ("tree", "trees.0.probabilities", 0.5, "do not add up to 1"),
        ("tree_oblique", "trees.0.nodes.column", 3, "nodes.column"),
        ("tree_oblique", "trees.0.terms.weight", np.nan, "terms.weight"),
        ("tree_simplified", "rule_list.rules.0.conditions.0.low", {"$float": ["inf"]}, "low"),
        ("fsm_rectangular", "rule_list.rules.0.conditions.0.column", "colour", "do not suit"),
        ("fsm_rectangular", "parameters.prior_rules.rules", [], "no rules"),
        ("tree_risks", "rule_list.base_rate", 7.0, "base_rate"),
        ("tree_risks", "rule_list.correct", 10**9, "correct"),
        ("fsm", "form.priors", 7, "do not add up to 1"),
        ("fsm", "coder.factor", 0, "coder.factor"),
        ("tree_simplified", "parameters.simplify", [], "simplify"),
        ("scaler", "schema.levels", [None] * 3 + [["a", "b", None], None], "levels"),
        ("baseline", "weights", 1e308, "weights"),
        ("incnet", "networks.weights", 1e308, "weights"),
        ("incnet_stream", "parameters.random_state", "size", "SeedSequence"),
        ("knn", "targets", 3, "targets"),
        ("knn", "n_neighbors", 61, "n_neighbors"),
        ("knn_cosine", "points.rows", np.nan, "rows"),
        ("incnet", "networks.states.n_units", 7, "n_units"),
        ("incnet", "networks.max_units", 8000, "wrong shape"),
        ("incnet", "coder.slots", 10**4, "slots"),
        ("incnet", "coder.numbers", 5, "numbers"),
        ("incnet_stream", "warm_up.rows", 3, "rows"),
        ("fsm", "nodes.labels", 3, "labels"),
        ("fsm", "coder.slots", 1, "leave a categorical column out"),
        ("fsm", "coder.slots", 0, "bounds"),
        ("fsm", "form.rotated", False, "parameters has the wrong shape"),
        ("forest", "forest.twigs", 3, "does not end"),
        ("forest", "forest.twigs", 2**32 - 1, "lead out of their tree"),
        ("forest", "forest.twigs", 5 << 32 | 4, "twigs is out of range"),
        ("forest_calibrated", "forest.calibration.slopes", 1e3, "slopes"),
        ("forest_calibrated", "forest.calibration.log_priors", -1e3, "log_priors"),
        ("forest_regressor", "forest.twigs", 5 << 56 | 2**32 - 1, "twigs is out of range"),
        ("forest_regressor", "forest.twigs", 3 << 56, "twigs is out of range"),
        ("forest_regressor", "forest.twigs", 0, "does not end"),
        ("forest_regressor", "forest.unit", 0, "unit"),
        ("forest", "forest.bins.starts", 10**4, "starts"),
        ("committee", "members", [], "too few"),
        ("committee_weighted", "pool.weights", 0.5, "do not add up to 1"),
        ("committee_weighted", "pool.sharpness", 1e308, "sharpness"),
        ("committee_regressor", "pool.weights", 1 / 3, "too few"),
        ("forest", "parameters.voting", "weighted", "unknown"),
        ("mds", "point_of_key", 60, "point_of_key"),
        ("mds_precomputed", "anchors.columns", 60, "columns"),
    ],
)
def test_what_would_lead_a_kernel_astray_is_named(name, place, value, message, path):
    file = Opened(kept(name))
    parent, key = f"model.{place}".rsplit(".", 1)
    if isinstance(own := file.at(parent)[key], dict) and not isinstance(value, dict):
        file.array(own)[:] = value
    else:
        file.at(parent)[key] = value
    with pytest.raises(fm.DataError, match=f"is damaged.*: .*{message}"):
        load(file.write(path))


ODD = [None, True, False, -1, 0, 1, 2, 10**6, 10**30, 0.5, 1e-320, 1e308, [], {}, [[]], [None]]
ODD += ["", "size", "colour", "day", "red", "number", "symbol", "date", "ignored", "precomputed"]
ODD += [{"$float": ["nan"]}, {"$float": ["inf"]}, {"$float": ["-inf"]}, {"$tuple": []}]
ODD += [{"$date": ["2020-01-01"]}, {"$decimal": ["NaN"]}, {"$objects": [1, "a", None]}]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
    for key in keys:
        yield value, key
        if key != "$array":
            yield from places(value[key])


def references(file):
    return [parent for parent, key in places(file.document["model"]) if key == "$array"]


def change_value(file, draw):
    parent, key = draw.choice(list(places(file.document["model"])))
    parent[key] = draw.choice(ODD)


def change_structure(file, draw):
    found = list(places(file.document["model"]))
    parent, key = draw.choice(found)
    other, own = draw.choice([each for each in found if type(each[1]) is type(key)])
    match draw.randrange(3):
        case 0:
            del parent[key]
        case 1 if isinstance(parent, list):
            parent.append(deepcopy(parent[key]))
        case _:
            parent[key], other[own] = deepcopy(other[own]), deepcopy(parent[key])


def change_type(file, draw):
    reference = draw.choice(references(file))
    array, dtype = file.array(reference), draw.choice(["<f4", "<f8", "<i4", "<i8", "?", "<M8[D]"])
    with suppress(ValueError):  # text is no number
        file.replace(reference, array.astype(dtype))


def change_length(file, draw):
    """Of all axes that have it, so that the arrays still agree."""
    old = draw.choice(draw.choice(references(file))["$array"][2])
    new = draw.choice([0, 1, max(old - 1, 0), old + 1, 2 * old])
    for reference in references(file):
        array = file.array(reference)
        file.replace(reference, np.resize(array, [new if n == old else n for n in array.shape]))


def change_cells(file, draw):
    array = draw.choice([file.array(each).ravel() for each in references(file)])
    chosen = draw.sample(range(len(array)), min(len(array), draw.choice([1, 1, 3, len(array)])))
    if array.dtype.kind == "f":
        limits = np.finfo(array.dtype)
        odd = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 7, 1e30, limits.max, limits.min, limits.tiny]
        array[chosen] = draw.choice(odd)
    elif chosen and draw.random() < 0.5:
        array[chosen] = draw.choice([*array[:20], *np.zeros(3, array.dtype)])
    else:
        cells = array.view(np.uint8).reshape(-1, array.itemsize)
        cells[chosen, draw.choice([0, draw.randrange(array.itemsize)])] ^= 1 << draw.randrange(8)


CHANGES = {change_value: 6, change_structure: 3, change_type: 1, change_length: 1, change_cells: 9}


def mutated(name, seed):
    file, draw = Opened(kept(name)), random.Random(f"{name}{seed}")
    draw.choices(list(CHANGES), list(CHANGES.values()))[0](file, draw)
    return file


def uses(name, model, path):
    """All that a user may do with a loaded model."""
    yield lambda: answers(name, model)
    yield lambda: repr(clone(model))
    yield lambda: [getattr(model, each, None) for each in dir(model) if each.endswith("_")]
    yield lambda: str(getattr(model, "tree_", ""))
    if hasattr(type(model), "rules_"):
        yield lambda: (str(model.rules_), model.rules_.predict(X))
        yield lambda: isinstance(model.rules_, fm.RuleSet) and model.rules_.to_sql()
    if hasattr(model, "kneighbors"):
        yield lambda: model.kneighbors(X)
    if hasattr(model, "partial_fit"):
        y = TARGETS if name.endswith("regressor") else LABELS
        yield lambda: answers(name, model.partial_fit(X, y))
    yield lambda: save(model, path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_mutated_file_is_refused_or_works(name, path):
    n_trials, n_refused = int(os.environ.get("FASTMINE_MUTATIONS", 20)), 0
    for seed in range(n_trials):
        try:
            model = load(mutated(name, seed).write(path))
        except fm.DataError:
            n_refused += 1
            continue
        for use in uses(name, model, path):
            try:
                use()
            except fm.DataError:  # such as a column that has another name now
                pass
            except ValueError as error:  # or a parameter that only fitting reads
                if str(error).split()[0] not in model.get_params():
                    raise
    assert n_refused > 0
