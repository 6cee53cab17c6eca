import numpy as np

MIN_SLOPE: float
MAX_SLOPE: float
MIN_PRIOR: float

def calibrate(
    shares: np.ndarray, slopes: np.ndarray, log_priors: np.ndarray, weight: float
) -> None: ...
def fit_slopes(
    shares: np.ndarray, log_priors: np.ndarray, labels: np.ndarray, weights: np.ndarray, most: float
) -> np.ndarray: ...
