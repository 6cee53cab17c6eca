from typing import Any

import numpy as np

from fastmine._core.fsm.box_search import BoxList

class RiskList(BoxList):
    def __init__(
        self, pseudocounts: np.ndarray, interest: int, falls: bool, **arguments: Any
    ) -> None: ...
    def lift(self, k: int, position: int, premise_alpha: float) -> None: ...
