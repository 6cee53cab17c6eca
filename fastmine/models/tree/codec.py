"""Writes trees and lists of rules to a saved file, and reads and checks them."""

from typing import Any

import numpy as np

from fastmine._core.tree.nodes import NODE, TERM
from fastmine._core.tree.nodes import Kind as Test
from fastmine.data.codec import MAX_DAYS, count_levels, read_cells
from fastmine.data.schema import Kind, Schema
from fastmine.models.tree.fitted import Partition, RuleList, Tree
from fastmine.models.tree.outcomes import Classes, Outcomes, Values
from fastmine.models.tree.pruning import PruningCurve
from fastmine.record import Fields, Record, columns_of, fields_of
from fastmine.rules.codec import check_kinds, read_conditions, write_conditions
from fastmine.rules.routing import Router


def write(model: Any) -> Fields:
    curve, own = model.pruning_curve_, model.partition_
    return {
        "trees": [_write_tree(tree) for tree in (model.tree_, *model._alternatives)],
        "rule_list": None if own is model.tree_ else write_list(own) | {"splits": model._splits},
        "pruning_curve": curve and fields_of(curve, "n_leaves level train_error cv_error"),
    }


def read(model: Any, record: Record) -> None:
    model.tree_, *model._alternatives = (
        _read_tree(each, model) for each in record.records("trees")
    )
    model.n_leaves_, model.partition_, model.pruning_curve_ = len(model.tree_), model.tree_, None
    model._splits = None
    if record.has("rule_list"):
        own, nodes = record.record("rule_list"), model.tree_.router.nodes
        model.partition_ = read_list(own, model)
        model._splits = own.indices("splits", own.length("splits"), below=len(nodes))
        own.require(nodes["right"][model._splits] > 0, "splits")
    if record.has("pruning_curve"):
        own = record.record("pruning_curve")
        sizes = own.indices("n_leaves", None)
        errors = (
            own.array(name, "f8", len(sizes)) for name in ("level", "train_error", "cv_error")
        )
        model.pruning_curve_ = PruningCurve(sizes, *errors)


def write_list(partition: RuleList) -> Fields:
    rules = [write_conditions(rule.conditions) for rule in partition.rules]
    return {"rules": rules, **_write_leaves(partition)}


def read_list(record: Record, model: Any) -> RuleList:
    """The nodes are compiled from the rules again, so that what prints is what predicts."""
    premises = [read_conditions(each) for each in record.records("rules")]
    record.require(premises[-1:] == [()], "rules", "do not end in a default")
    check_kinds(record, premises, model.schema_)
    fills, outcomes = _read_leaves(record, len(premises), model)
    return RuleList(premises, model.schema_, fills, lambda _: outcomes)


def _write_tree(tree: Tree) -> Fields:
    nodes, terms = tree.router
    return {"nodes": columns_of(nodes), "terms": columns_of(terms), **_write_leaves(tree)}


def _read_tree(record: Record, model: Any) -> Tree:
    router = Router(record.table("nodes", NODE), record.table("terms", TERM))
    _check_nodes(record, router.nodes, model.schema_)
    _check_terms(record, router, model.schema_)
    return Tree(router, model.schema_, *_read_leaves(record, len(router.leaves), model))


def _write_leaves(partition: Partition) -> Fields:
    return {"fills": partition.fills, **partition.outcomes.write()}


def _read_leaves(record: Record, n_leaves: int, model: Any) -> tuple[np.ndarray, Outcomes]:
    fills = read_cells(record, "fills", model.schema_)
    if hasattr(model, "classes_"):
        return fills, Classes.read(record, n_leaves, model.classes_)
    return fills, Values.read(record, n_leaves)


def _check_nodes(record: Record, nodes: np.ndarray, schema: Schema) -> None:
    splits = np.flatnonzero(nodes["right"])
    tests, leaves = nodes[splits], nodes[nodes["right"] == 0]
    # Children come after their parent, and each node but the root is the child of one.
    children = np.sort(np.concatenate([[0], splits + 1, splits + tests["right"]]))
    is_tree = (tests["right"] > 1).all() and np.array_equal(children, np.arange(len(nodes)))
    record.require(is_tree, "nodes", "are not a tree")
    record.require((nodes["column"] >= 0) & (nodes["column"] < len(schema)), "nodes.column")
    record.require(
        np.isin(tests["kind"], (Test.NUMBER, Test.CATEGORICAL, Test.OBLIQUE)), "nodes.kind"
    )
    record.require(np.isin(tests["missing_left"], (0, 1)), "nodes.missing_left")
    record.require(nodes["negated"] == 0, "nodes.negated")
    record.require(np.isfinite(nodes["entropy"]), "nodes.entropy")
    record.require(np.isfinite(nodes["weight"]) & (nodes["weight"] >= 0), "nodes.weight")
    stays = (leaves["kind"] == Test.LEAF) & (leaves["threshold"] == -np.inf)
    record.require(stays & (leaves["missing_left"] == 0), "nodes", "have a leaf that rows pass")
    cuts = tests[tests["kind"] != Test.CATEGORICAL]
    on_levels = schema.mask(Kind.CATEGORICAL)[cuts["column"]] & (cuts["kind"] == Test.NUMBER)
    record.require(~on_levels | (cuts["threshold"] == np.inf), "nodes.column")
    dates = schema.mask(Kind.DATE)[cuts["column"]] & (cuts["kind"] == Test.NUMBER)
    within = np.abs(cuts["threshold"]) <= np.where(dates, MAX_DAYS, np.inf)
    record.require(within | (cuts["threshold"] == np.inf), "nodes.threshold")


def _check_terms(record: Record, router: Router, schema: Schema) -> None:
    nodes, terms = router
    tests = nodes[np.isin(nodes["kind"], (Test.CATEGORICAL, Test.OBLIQUE))]
    firsts, sizes = tests["first_term"].astype(np.int64), tests["n_terms"].astype(np.int64)
    oblique = tests["kind"] == Test.OBLIQUE
    record.require((firsts >= 0) & (sizes >= oblique) & (firsts + sizes <= len(terms)), "terms")
    record.require(sizes.sum() <= len(terms), "terms")
    record.require(oblique | schema.mask(Kind.CATEGORICAL)[tests["column"]], "nodes.column")
    used = terms[np.arange(sizes.sum()) + (firsts + sizes - sizes.cumsum()).repeat(sizes)]
    limits = np.where(oblique, len(schema), count_levels(schema)[tests["column"]])
    record.require((used["index"] >= 0) & (used["index"] < limits.repeat(sizes)), "terms.index")
    summed = used[oblique.repeat(sizes)]
    record.require(schema.mask(Kind.NUMBER)[summed["index"]], "terms.index")
    record.require(np.isfinite(summed["weight"]), "terms.weight")
