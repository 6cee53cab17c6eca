"""Saves and loads IncNet, with all that a stream needs to continue as if it had never stopped."""

from copy import deepcopy
from functools import partial
from math import ulp
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastmine.data.codec import read_cells, read_coder, write_coder
from fastmine.data.preprocessing.codec import read_encoding, write_encoding
from fastmine.data.preprocessing.coder import Coder
from fastmine.data.schema import Encoded
from fastmine.models.incnet.calibration import Softmax
from fastmine.models.incnet.networks import TRANSFERS, Networks
from fastmine.models.incnet.settings import IncNetSettings
from fastmine.models.incnet.stream import WARM_UP_ROWS, ScaleMonitor, WarmUp
from fastmine.models.incnet.stream_weights import StreamWeights
from fastmine.models.incnet.training import HISTORY, Learner
from fastmine.record import Fields, Record, columns_of, fields_of

_ARRAYS = "weights tiles variances covariance"
_COUNTS = ("n_steps", "last_birth", "last_review", "n_added", "n_pruned", "n_merged")
_GRID = (28, 9)  # the calibration's slopes and chances


def write(model: Any) -> Fields:
    """The fields that a file holds of a fitted IncNet."""
    learner, warm_up = model.learner_, model.warm_up_
    fields = {
        **write_encoding(model.encoding_),
        "weighing": model.stream_weights_._asdict(),
        "coder": write_coder(model.coder_),
        "networks": _write_networks(learner.networks),
        "generator": _write_generator(learner.generator),
        "softmax": fields_of(learner.softmax, "slope chance log_likelihood bend"),
        "history": columns_of(np.array(learner.history, HISTORY)),
        "n_passes": learner.n_passes,
        "doubt_factor": learner.variance_factor,
        **fields_of(learner, "low high"),
        "far": model.scale_monitor_.far,
        "warm_up": warm_up and _write_warm_up(warm_up),
    }
    if not is_classifier(model):
        far = model.target_monitor_.far
        fields["target"] = {"mean": model.target_mean_, "unit": model.target_unit_, "far": far}
    return fields


def read(model: Any, record: Record) -> None:
    """Check the fields of a file, and set the model's fitted attributes from them."""
    n_classes = len(model.classes_) if is_classifier(model) else None
    model.encoding_ = read_encoding(record, model.schema_, n_classes)
    model.coder_ = coder = read_coder(record.record("coder"), model.encoding_.schema)
    labels = np.arange(n_classes) if n_classes else np.array([-1])
    softmax, n_numbers = record.record("softmax"), len(coder.numbers)
    model.learner_ = learner = Learner(
        networks=_read_networks(record.record("networks"), coder, labels),
        generator=_read_generator(record.record("generator")),
        softmax=Softmax(
            softmax.number("slope", 0),
            softmax.number("chance", 0),
            softmax.floats_or_number("log_likelihood", *_GRID),
            softmax.number("bend", 0) if softmax.has("bend") else 0.0,
        ),
        history=record.table("history", HISTORY).tolist(),
        n_passes=record.count("n_passes"),
        variance_factor=record.number("doubt_factor", 0),
        low=record.floats_or_number("low", n_numbers),
        high=record.floats_or_number("high", n_numbers),
    )
    softmax.require(learner.softmax.bend <= 1, "bend")
    record.require(len(learner.history) > 0, "history", "is empty")
    np.random.SeedSequence(model.random_state)  # raises now, rather than when a stream goes on
    model.n_passes_, learner.predictor = learner.n_passes, learner.networks.predictor()
    model.scale_monitor_ = ScaleMonitor(record.floats_or_number("far", n_numbers))
    model.warm_up_ = (
        _read_warm_up(record.record("warm_up"), model) if record.has("warm_up") else None
    )
    model.stream_weights_ = _read_stream_weights(record, model.warm_up_)
    if not is_classifier(model):
        target = record.record("target")
        model.target_mean_, model.target_unit_ = target.number("mean"), target.number("unit", 0)
        model.target_monitor_ = ScaleMonitor(target.floats_or_number("far", 1))


def _write_networks(networks: Networks) -> Fields:
    return {
        "transfer": TRANSFERS[networks.shape],
        "full": networks.stride > 1,
        "states": columns_of(networks.states, ("n_units", *_COUNTS, "noise")),
        "units": columns_of(networks.units),
        **fields_of(networks, f"max_units settings {_ARRAYS}"),
    }


def _read_networks(record: Record, coder: Coder, labels: np.ndarray) -> Networks:
    shape, own = TRANSFERS.index(record.choice("transfer", TRANSFERS)), record.record("settings")
    height = (2 + shape) * len(coder.numbers) + len(coder.shares)
    settings = IncNetSettings(*(own.number(name, 0) for name in IncNetSettings._fields))
    max_units, n = record.count("max_units", 1), len(labels)
    build = partial(Networks.empty, shape, height, record.flag("full"), max_units, settings)
    blank, arrays = build(0), {}  # nothing is allocated until the file has shown that it fills it
    for name in _ARRAYS.split():
        like = getattr(blank, name)
        arrays[name] = record.floats(name, n, *like.shape[1:], dtypes=like.dtype.str[1:])
    record.weights("weights", *arrays["weights"].shape)
    networks = build(n)
    for name, array in arrays.items():
        getattr(networks, name)[:] = array
    networks.units[:] = record.table("units", networks.units.dtype, *networks.units.shape)
    own, states = record.record("states"), networks.states
    states["n_units"] = own.indices("n_units", n, below=max_units + 1)
    for name in _COUNTS:
        states[name] = own.indices(name, n)
    states["noise"], states["label"] = own.floats("noise", n, least=0), labels
    return networks


def _write_generator(generator: np.random.Generator) -> Fields:
    if type(generator.bit_generator) is not np.random.PCG64:  # another kind only seeds a PCG64
        generator = np.random.default_rng(deepcopy(generator).integers(2**63))
    state = generator.bit_generator.state
    return {**state["state"], "has_uint32": state["has_uint32"], "uinteger": state["uinteger"]}


def _read_generator(record: Record) -> np.random.Generator:
    state, increment = (record.count(name, 0, 2**128 - 1) for name in ("state", "inc"))
    record.require(increment % 2, "inc", "is even")
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": state, "inc": increment},
        "has_uint32": record.count("has_uint32", 0, 1),
        "uinteger": record.count("uinteger", 0, 2**32 - 1),
    }
    return np.random.Generator(bits)


def _read_stream_weights(owner: Record, warm_up: WarmUp | None) -> StreamWeights:
    if not owner.has("weighing"):
        return StreamWeights(1.0, WARM_UP_ROWS)
    record, kept = owner.record("weighing"), None
    if warm_up and record.has("kept"):
        kept = record.floats("kept", len(warm_up.y), least=ulp(0))
    return StreamWeights(record.number("mean", ulp(0)), record.count("n_rows", 1), kept)


def _write_warm_up(warm_up: WarmUp) -> Fields:
    return {
        "rows": warm_up.table.values,
        "targets": warm_up.y,
        "blank": np.array(sorted(warm_up.blank), dtype=np.int64),
        "n_fitted": warm_up.n_fitted,
    }


def _read_warm_up(record: Record, model: Any) -> WarmUp:
    schema = model.schema_
    rows = read_cells(record, "rows", schema, None)
    if is_classifier(model):
        y = record.indices("targets", len(rows), below=len(model.classes_), dtypes="i4 i8")
    else:
        y = record.floats("targets", len(rows))
    blank = record.indices("blank", record.length("blank"), below=len(schema))
    table = Encoded(schema, rows, np.isnan(rows).any(axis=0))
    return WarmUp(table, y, frozenset(blank.tolist()), record.count("n_fitted", 1, len(rows)))
