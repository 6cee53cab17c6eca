"""Every model, for the tests of what all of them must do. A test's fixture says which it takes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

import fastmine as fm

MODELS = {
    "tree": fm.SSVTreeClassifier(),
    "simplified": fm.SSVTreeClassifier(simplify=True),
    "beam": fm.SSVTreeClassifier(search="beam", beam_width=3),
    "oblique": fm.SSVTreeClassifier(splits="oblique"),
    "simplified_risks": fm.SSVTreeClassifier(objective="probability", simplify=True),
    "tree_regressor": fm.SSVTreeRegressor(),
    "simplified_regressor": fm.SSVTreeRegressor(simplify=True),
    "knn": fm.WeightedKNNClassifier(),
    "knn_regressor": fm.WeightedKNNRegressor(),
    "incnet": fm.IncNetClassifier(),
    "incnet_bicentral_full": fm.IncNetClassifier(transfer="bicentral", kalman="full"),
    "incnet_regressor_full": fm.IncNetRegressor(transfer="gaussian", kalman="full"),
    "incnet_regressor_bicentral": fm.IncNetRegressor(transfer="bicentral", kalman="fast"),
    "fsm": fm.FSMClassifier(),
    "fsm_rotated": fm.FSMClassifier(rotation=True),
    "fsm_triangular": fm.FSMClassifier(membership="triangular"),
    "fsm_trapezoidal": fm.FSMClassifier(membership="trapezoidal"),
    "fsm_rectangular": fm.FSMClassifier(membership="rectangular"),
    "fsm_risks": fm.FSMClassifier(membership="rectangular", objective="probability"),
    "committee": fm.Committee(),
    "committee_regressor": fm.CommitteeRegressor(),
    "forest": fm.BootstrapCommittee(),
    "forest_regressor": fm.BootstrapCommitteeRegressor(),
    "bagged": fm.BootstrapCommittee(fm.SSVTreeClassifier(), 5),
    "bagged_regressor": fm.BootstrapCommitteeRegressor(fm.BootstrapCommitteeRegressor(None, 9), 3),
    "k_classifier": fm.KClassifier(fm.SSVTreeClassifier()),
    "additive": fm.AdditiveClassifier(),
    "additive_regressor": fm.AdditiveRegressor(),
    "boosted": fm.BoostedTreesClassifier(),
    "boosted_regressor": fm.BoostedTreesRegressor(),
    "mds": fm.MDS(),
    "scaler": fm.Scaler(),
}


def gives_crisp_rules(model):
    return isinstance(model, fm.SSVTreeClassifier) or vars(model).get("membership") == "rectangular"


def each(applies):
    @pytest.fixture(params=[name for name, model in MODELS.items() if applies(model)])
    def unfitted(request):
        return clone(MODELS[request.param])

    return unfitted


model = each(lambda model: True)
predictor = each(lambda model: is_classifier(model) or is_regressor(model))
classifier = each(is_classifier)
regressor = each(is_regressor)
crisp = each(gives_crisp_rules)
weighable = each(lambda model: has_fit_parameter(model, "sample_weight"))
# A full filter's cost is the square of the width, and it refuses a table that is too wide.
roomy = each(lambda model: vars(model).get("kalman") != "full")
roomy_classifier = each(lambda model: is_classifier(model) and vars(model).get("kalman") != "full")


@pytest.fixture(scope="session")
def answers():
    """`answers(model, X)` is the finest output that the model has."""

    def ask(model, X):
        methods = ("predict_proba", "predict", "transform")
        return next(getattr(model, name) for name in methods if hasattr(model, name))(X)

    return ask


@pytest.fixture
def easy():
    """Two classes far apart in column a, beside noise. Regressors take the labels as numbers."""
    y, noise = np.arange(40) % 2, np.random.default_rng(0).random((2, 40))
    return pd.DataFrame({"a": 4 * y + noise[0], "b": noise[1]}), y
