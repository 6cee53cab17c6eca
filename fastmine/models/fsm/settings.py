"""The constants of fuzzy nodes, for standardised inputs.

An evolution strategy chose them, for held-out loss, few nodes and little time, on 26 problems.
"""

from typing import NamedTuple


class FSMSettings(NamedTuple):
    # Adapting. The objective is log p(C|x) + likelihood * log p(x, C) over the rows, plus priors:
    likelihood: float = 0.015
    centre_prior: float = 0.9  # the precision of a centre about the column's mean
    width_prior: float = 15.0  # that of a log width about its mean over the nodes
    level_prior: float = 1.1  # rows, with a symbol's overall shares
    rotation_prior: float = 15.0  # the precision of a small entry of u
    rate: float = 0.065
    rotation_rate: float = 0.3  # the same entry's share of it
    n_steps: float = 40  # of a round on 200 rows
    # Starting and adding:
    widening: float = 1.4  # of a cluster's deviations
    shrinkage: float = 2.0  # of its correlations, in rows for each column
    growth: float = 1.5  # new nodes in a round, for each old one
    reach: float = 0.35  # the share of the way from its parent to its row that a new node starts at
    # Tidying:
    relevance: float = 0.9  # the least that a condition's divergence times its node's rows may be
    merge_distance: float = 0.1  # the squared distance within which two nodes merge
    # Judging, by the Brier score of the held-out rows:
    node_penalty: float = 0.075  # in rows
    density_weight: float = 0.005  # of log p(x) for each column

    def suited_to(self, n_columns: int, n_rows: int) -> "FSMSettings":
        """From the values for 16 columns."""
        ratio = max(n_columns, 1) / 16
        return self._replace(
            likelihood=self.likelihood / ratio**0.6,
            rotation_prior=self.rotation_prior * ratio,
            rotation_rate=self.rotation_rate / ratio**0.5,
            n_steps=self.n_steps * (n_rows / 200) ** 0.25,
        )

    def with_priors_times(self, factor: float) -> "FSMSettings":
        """For rows that hold so many times less evidence than their number says."""
        return self._replace(
            centre_prior=factor * self.centre_prior,
            width_prior=factor * self.width_prior,
            level_prior=factor * self.level_prior,
            rotation_prior=factor * self.rotation_prior,
        )


DEFAULTS = FSMSettings()
