"""The constants with which FSM fits fuzzy nodes to standardised columns.

An evolution strategy chose the values for held-out loss, few nodes and little time, on 26 problems.
Its script was not kept, so that run cannot be repeated. benchmarks/tune_settings.py is a way to
choose them again, and shows how the loss changes when each is halved or doubled.
"""

from typing import NamedTuple


class FSMSettings(NamedTuple):
    """Each round of growth fits the nodes with Adam, tidies them, scores them and adds more."""

    # The weight of log p(x, C) in the objective, beside log p(C|x) and the priors below. It keeps
    # the nodes a model of the density.
    likelihood: float = 0.015
    # The precision of the prior that pulls a node's centre towards the column's mean.
    centre_prior: float = 0.9
    # The precision of the prior that pulls a node's log width towards its mean over the nodes.
    width_prior: float = 15.0
    # How many rows with the overall shares of the levels are added to each node's own, in a
    # categorical column.
    level_prior: float = 1.1
    # The precision of the prior that pulls the small entries of a rotation towards zero.
    rotation_prior: float = 15.0
    # Adam's learning rate at the start of a round, from which it falls to zero.
    rate: float = 0.065
    # The share of that rate at which the small entries of a rotation move.
    rotation_rate: float = 0.3
    # The number of Adam's steps in the main pass of a round, on a table of 200 rows.
    n_steps: float = 40
    # A first node is this many times as wide as the standard deviations of its cluster.
    widening: float = 1.4
    # A cluster's correlations are shrunk by this many uncorrelated rows for each column, before
    # they give its node's rotation.
    shrinkage: float = 2.0
    # A round adds this many new nodes for each existing one.
    growth: float = 1.5
    # A new node starts this share of the way from its parent to the badly predicted row that it is
    # made for.
    reach: float = 0.35
    # A node keeps a column only if its divergence from the column's overall density, times the rows
    # that the node gets right, exceeds this.
    relevance: float = 0.9
    # Two nodes of a class merge if the squared distance between their parameters is below this.
    merge_distance: float = 0.1
    # The round with the lowest held-out Brier score is kept. Each node adds this to the score,
    # divided by the number of training rows.
    node_penalty: float = 0.075
    # The weight with which the held-out log density, per column, is taken off that score.
    density_weight: float = 0.005

    def suited_to(self, n_columns: int, n_rows: int) -> "FSMSettings":
        """Scale the values, which are for 16 columns and 200 rows, to a table of this size."""
        ratio = max(n_columns, 1) / 16
        return self._replace(
            likelihood=self.likelihood / ratio**0.6,
            rotation_prior=self.rotation_prior * ratio,
            rotation_rate=self.rotation_rate / ratio**0.5,
            n_steps=self.n_steps * (n_rows / 200) ** 0.25,
        )

    def with_priors_times(self, factor: float) -> "FSMSettings":
        """Strengthen the priors, for rows that hold `factor` times less evidence than usual."""
        return self._replace(
            centre_prior=factor * self.centre_prior,
            width_prior=factor * self.width_prior,
            level_prior=factor * self.level_prior,
            rotation_prior=factor * self.rotation_prior,
        )


DEFAULTS = FSMSettings()
