import numpy as np
import pandas as pd
import pytest
from sklearn.utils import estimator_checks

from toolkit.evaluation import DesignMatrix, logistic_regression

X = pd.DataFrame(
    {
        "age": [40, 50, 60, None],
        "site": "A",
        "shock": [True, False, True, True],
        "grade": pd.Categorical(["low", "high", "low", "low"], ["low", "high"], ordered=True),
        7: ["b", "a", None, "a"],
    }
)


def test_each_output_is_named_for_what_it_holds():
    matrix = DesignMatrix().set_output(transform="pandas").fit_transform(X)
    assert matrix.round(2).to_dict("list") == {
        "age": [-1.22, 0, 1.22, 0],
        "age is missing": [0, 0, 0, 1],
        "shock = False": [0, 1, 0, 0],
        "shock = True": [1, 0, 1, 1],
        "grade": [0, 2.31, 0, 0],
        "7 = a": [0, 1, 0, 1],
        "7 = b": [1, 0, 0, 0],
    }


def test_the_names_label_a_regressions_coefficients():
    model = logistic_regression().fit(X, [0, 1, 0, 1])
    assert len(model[:-1].get_feature_names_out()) == model[-1].coef_.shape[1] == 7
    assert DesignMatrix().fit(np.eye(2)).get_feature_names_out().tolist() == ["x0", "x1"]


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_scikit_learns_checks_of_feature_names(check):
    check("DesignMatrix", DesignMatrix())


@pytest.mark.parametrize("y", [None, [0.5, 1.5, 2.5, 3.5], np.eye(4), [1, 1, 1, 1]])
def test_there_is_no_positive_class_without_class_labels(y):
    assert DesignMatrix().fit(X, y).positive_class_ is None


def test_rare_levels_share_one_column():
    codes = [*"aaaabbbcc", "d", "e", None]
    design = DesignMatrix(max_levels=2).fit(pd.DataFrame({"code": codes}))
    names = ["code = a", "code = b", "code = (a rare level)"]
    assert design.get_feature_names_out().tolist() == names
    with pytest.warns(UserWarning, match="'z'"):
        matrix = design.transform(pd.DataFrame({"code": ["b", "c", "e", None, "z"]}))
    assert matrix.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    many = pd.DataFrame({"code": pd.Categorical(np.arange(100_000) % 10_000)})
    assert DesignMatrix().fit_transform(many).shape == (100_000, 101)
    assert DesignMatrix(max_levels=None).fit_transform(many[:3]).shape == (3, 10_000)
