"""The constants of IncNet's Kalman filter, for scaled inputs and a logit or a standardised target.

An evolution strategy chose the values for held-out loss and few units, on 26 classification and 17
regression problems. Its script was not kept, so that run cannot be repeated.
benchmarks/tune_settings.py is a way to choose them again, and shows how the loss changes when each
is halved or doubled.
"""

from typing import NamedTuple


class IncNetSettings(NamedTuple):
    """How units start, and when they are added, pruned and merged. Sharpness is 1 / width."""

    # The sharpness of a new unit that starts outside the core of every other unit.
    sharpness: float
    # A unit that starts in the core of another is this many times as sharp as that one.
    narrowing: float
    # A row lies in a unit's core if the unit's activation for it is above this.
    core: float
    # The variance with which a new unit's output weight starts.
    weight_prior: float
    # The variance with which each coordinate of its centre starts, in squared widths.
    centre_prior: float
    # The variance with which its sharpness in each column starts, in squared sharpnesses.
    sharpness_prior: float
    # That variance grows with the total variance of the inputs, raised to this power.
    sharpness_prior_power: float
    # The variance with which its parameter for each level of a categorical column starts.
    slot_prior: float = 0.004
    # A new unit takes this share of its relative sharpness in each column from the mean of the
    # other units, which have learnt what columns matter.
    inheritance: float = 0.95
    # The process noise: each step gives a parameter back this share of the variance it has lost.
    drift: float = 5e-6
    # A unit is added if a row's squared error over its expected variance is above this.
    growth: float = 1.7
    # A unit is pruned if its squared weight over that weight's variance is below this.
    pruning: float = 0.13
    # Two units merge if the chi-square statistic of their parameters' differences is below this.
    merging: float = 1.0
    # At least this many steps for each existing unit pass between two additions.
    pause: float = 4
    # About this many steps for each existing unit pass between two rounds of pruning and merging.
    period: float = 10
    # A classifier skips a row that it already gets right by a logit of more than this.
    skip: float = 4.5

    def suited_to(self, spread: float) -> "IncNetSettings":
        """Scale the values, which are for inputs of total variance 16, to a total of `spread`."""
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
