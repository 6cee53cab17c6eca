"""Committees of models."""

from fastmine.models.committees.bootstrap import BootstrapCommittee, BootstrapCommitteeRegressor
from fastmine.models.committees.mixed import Committee, CommitteeRegressor
from fastmine.models.committees.one_against_rest import KClassifier

__all__ = [
    "BootstrapCommittee",
    "BootstrapCommitteeRegressor",
    "Committee",
    "CommitteeRegressor",
    "KClassifier",
]
