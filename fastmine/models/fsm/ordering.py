"""Prepares a list of boxes for its reader: no rule of a few rows, and the highest risk on top."""

from typing import cast

import numpy as np

from fastmine._core.fsm.box_risks import RiskList
from fastmine._core.fsm.box_search import BoxList
from fastmine._core.hist.binning import MISSING
from fastmine.models.base import decide
from fastmine.models.fsm.search import FoundBoxes, Search, passing_bins
from fastmine.models.tree.objective import class_of_interest


def put_in_order(found: FoundBoxes, search: Search, codes: np.ndarray) -> FoundBoxes:
    """`codes` has the bins by which the printed rules will route the training rows.

    They differ from the search's own in columns of cross-fitted scores.
    """
    if search.counts_errors:
        found = _with_lone_rule_for_interest(found, search)
    router, boxes = search.router(codes), found.boxes
    risks = None if search.counts_errors else cast(RiskList, search.list_of_all())
    while True:
        if risks:
            risks.start(boxes)
            boxes = risks.to_array()
        if not (thin := _thin(boxes, router.route(boxes), search)):
            break
        boxes = np.delete(boxes, thin[0])
    found = found._replace(boxes=boxes)
    return found if search.falls else _with_interest_first(found, search, router, risks)


def _thin(boxes: np.ndarray, owners: np.ndarray, search: Search) -> list[int]:
    """The learnt boxes that decide too few rows, or that leave too few to the default."""
    covered = np.bincount(owners, minlength=len(boxes) + 1)
    places = np.flatnonzero(covered < search.min_rows).clip(max=len(boxes) - 1)
    return [k for k in places.tolist() if k >= 0 and boxes["prior"][k] < 0]


def _with_lone_rule_for_interest(found: FoundBoxes, search: Search) -> FoundBoxes:
    """Negate a list's only test, if it leaves the class of interest to the default."""
    boxes, interest = found.boxes.copy(), class_of_interest(search.training)
    if boxes[["prior", "n_bounds"]].tolist() != [(-1, 1)] or found.default != interest:
        return found
    bound = boxes[0]["bounds"][0]
    low, high, last = bound["low"], bound["high"], search.bins.counts[bound["column"]] - 1
    if 0 < low <= high < last:
        return found
    passes = ~passing_bins(bound)
    passes[MISSING] |= not search.training.table.has_missing[bound["column"]]
    bound["bins"] = np.packbits(passes, bitorder="little").view("<u8")
    if not search.bins.is_categorical[bound["column"]]:
        kept = np.flatnonzero(passes[: last + 1])
        bound["low"], bound["high"] = kept[[0, -1]] if len(kept) else (1, 0)
    boxes["label"] = interest
    return found._replace(boxes=boxes, default=int(found.boxes["label"][0]))


def _with_interest_first(
    found: FoundBoxes, search: Search, router: BoxList, risks: RiskList | None
) -> FoundBoxes:
    """Move the rules for the class of interest to the top, from the highest risk down.

    A move may add no errors, or the log loss that one rule costs. None passes a prior rule.
    """
    training, boxes, interest = search.training, found.boxes, class_of_interest(search.training)

    def judged(boxes: np.ndarray) -> tuple[np.ndarray, float]:
        """Each rule's shares of the classes, and the loss of the list."""
        owners = router.route(boxes)
        totals = training.totals(owners, len(boxes) + 1)
        shares = totals + (search.pseudocounts if risks else 1e-9)
        shares /= shares.sum(axis=1, keepdims=True)
        losses = -np.log(shares) if risks else search.costs.T[decide(shares, training.costs)]
        return shares, np.inf if _thin(boxes, owners, search) else (totals * losses).sum()

    shares, loss = judged(boxes)
    wanted = decide(shares, training.costs) == interest
    if risks:
        overall = search.pseudocounts[interest] / search.pseudocounts.sum()
        wanted = shares[:, interest] > 2 * overall / (1 + overall)  # twice the overall odds
    top = np.flatnonzero(boxes["prior"] >= 0).max(initial=-1) + 1
    order, ranked = list(range(len(boxes))), np.argsort(-shares[:-1, interest], kind="stable")
    for rule in ranked[wanted[ranked] & (ranked >= top)].tolist():
        k = order.index(rule)
        if k > top:
            moved = np.insert(np.delete(boxes, k), top, boxes[k])
            if risks:
                risks.start(boxes)
                risks.lift(k, top, search.penalties.split(found.alpha)[1])
                moved = risks.to_array()
            if (after := judged(moved)[1]) > loss + (found.alpha if risks else 1e-9):
                continue
            boxes, loss = moved, after
            order.insert(top, order.pop(k))
        top += 1
    return found._replace(boxes=boxes)
