"""scikit-learn's protocol."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import ckmeans
from ckmeans import BalancedKMeans, BisectingKMeans, KMeans, MiniBatchKMeans

pytest.importorskip("sklearn")
from sklearn import base, exceptions, model_selection, pipeline, preprocessing
from sklearn.utils import estimator_checks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_estimator = pytest.mark.parametrize(
    "kind", [KMeans, BalancedKMeans, BisectingKMeans, MiniBatchKMeans]
)
X = reference.blobs(300, 3, 4, spread=0.02)[0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(300) * 2)

# scikit-learn excuses its own k-means from these: weights and repeats draw different seeds.
EXCUSED = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")], "seeding"
)


@every_estimator
def test_check_estimator(kind):
    estimator_checks.check_estimator(kind(2, n_init=2), expected_failed_checks=EXCUSED)


@every_estimator
@pytest.mark.parametrize(
    "check",
    [
        *["clustering", "clusterer_compute_labels_predict", "estimators_partial_fit_n_features"],
        *["non_transformer_estimators_n_iter", "dataframe_column_names_consistency"],
        *["transformer_get_feature_names_out", "transformer_get_feature_names_out_pandas"],
        *["set_output_transform", "set_output_transform_pandas", "global_output_transform_pandas"],
        *["set_output_transform_polars", "get_feature_names_out_error"],
    ],
)
def test_checks_that_need_scikit_learns_own_mixins_to_be_found(kind, check):
    getattr(estimator_checks, f"check_{check}")(kind.__name__, kind(2, n_init=2))


@every_estimator
def test_a_pipeline_in_a_grid_search(kind):
    steps = pipeline.make_pipeline(preprocessing.StandardScaler(), kind(random_state=0))
    name = f"{kind.__name__.lower()}__n_clusters"
    search = model_selection.GridSearchCV(steps.set_output(transform="pandas"), {name: [2, 4]})
    assert search.fit(FRAME).best_params_ == {name: 4}
    assert_array_equal(search.transform(FRAME).index, FRAME.index)


def test_scikit_learns_handlers_catch_ours():
    with pytest.raises(exceptions.NotFittedError) as caught:
        KMeans().predict(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ckmeans.NotFittedError)
    with warnings.catch_warnings():
        warnings.simplefilter("error", exceptions.ConvergenceWarning)
        with pytest.raises(ckmeans.ConvergenceWarning):
            KMeans(2).fit(np.ones((5, 2)))


@pytest.mark.parametrize("state", [int, np.random.RandomState, np.random.default_rng])
def test_each_kind_of_random_state_repeats(state):
    first, again, other = (KMeans(30, random_state=state(seed)).fit(X) for seed in (1, 1, 2))
    assert first.inertia_ == again.inertia_ != other.inertia_


def test_clone_repr_and_the_function():
    model = KMeans(4, metric="cosine", random_state=0)
    assert repr(base.clone(model)) == "KMeans(n_clusters=4, metric='cosine', random_state=0)"
    centers, _, inertia, n_iter = ckmeans.k_means(
        X, 4, metric="cosine", random_state=0, return_n_iter=True
    )
    assert_allclose(centers, model.fit(X).cluster_centers_)
    assert (inertia, n_iter) == (model.inertia_, model.n_iter_)


@every_estimator
def test_metadata_routing(kind):
    weights = np.linspace(0, 2, len(X))
    with pytest.importorskip("sklearn").config_context(enable_metadata_routing=True):
        assert pipeline.make_pipeline(kind(4)).fit(X).score(X) < 0
        model = kind(4, random_state=0).set_fit_request(sample_weight=True)
        steps = base.clone(pipeline.make_pipeline(model)).fit(X, sample_weight=weights)
    assert steps[0].inertia_ == kind(4, random_state=0).fit(X, sample_weight=weights).inertia_
