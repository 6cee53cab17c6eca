"""The filter's constants, for scaled inputs and a logit or a standardised target.

An evolution strategy chose them, for held-out loss and few units, on 26 classification and 17
regression problems.
"""

from typing import NamedTuple


class IncNetSettings(NamedTuple):
    # A new unit:
    sharpness: float  # of a wide one
    narrowing: float  # how much sharper it is than a unit in whose core it is born
    core: float  # the activation above which a row lies in a unit's core
    # The variances that its parameters start with:
    weight_prior: float
    centre_prior: float  # in squared widths
    sharpness_prior: float  # in squared sharpnesses
    sharpness_prior_power: float  # how that grows with the number of columns
    slot_prior: float = 0.004
    # The share of its sharpnesses that a new unit takes from the means of the others.
    inheritance: float = 0.95
    drift: float = 5e-6  # process noise: the share of its lost variance that a step gives back
    # Critical values of chi-square:
    growth: float = 1.7
    pruning: float = 0.13
    merging: float = 1.0
    # Steps for each unit that the network has:
    pause: float = 4  # between two births
    period: float = 10  # between two rounds of pruning and merging
    skip: float = 4.5  # a row that is right by more than this logit teaches nothing

    def suited_to(self, spread: float) -> "IncNetSettings":
        """For inputs of this total variance, from the values for a total of 16."""
        ratio = max(spread, 1) / 16
        return self._replace(
            sharpness=self.sharpness / ratio**0.5,
            sharpness_prior=self.sharpness_prior * min(ratio, 32) ** self.sharpness_prior_power,
            slot_prior=self.slot_prior / ratio**0.8,
        )


CLASSES = IncNetSettings(
    sharpness=0.21,
    narrowing=1.66,
    core=0.7,
    weight_prior=2.8,
    centre_prior=0.017,
    sharpness_prior=0.36,
    sharpness_prior_power=1.35,
)
NUMBERS = IncNetSettings(
    sharpness=0.09,
    narrowing=2.8,
    core=0.85,
    weight_prior=0.1,
    centre_prior=0.1,
    sharpness_prior=0.58,
    sharpness_prior_power=0.1,
    pruning=0.05,
    pause=8,
)
