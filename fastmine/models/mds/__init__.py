"""Maps of a table by multidimensional scaling, and the stress of any map."""

from fastmine.models.mds.estimator import MDS
from fastmine.models.mds.scoring import stress

__all__ = ["MDS", "stress"]
