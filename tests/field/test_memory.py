"""Faults reported against other libraries: memory."""

from oracles import linux_only, output_of, python_process


@linux_only
def test_memory_does_not_grow_as_rows_times_clusters():
    """The data takes 1 MB; a table of all distances takes 240 MB or more."""
    code = """
        X = rng.random((60_000, 2))
        before = peak_megabytes()
        model = lib.KMeans(n_clusters=1000, init=X[:1000], n_init=1, max_iter=1).fit(X)
        model.predict(X)
        print(peak_megabytes() - before)
    """
    with python_process(code) as child:
        assert float(output_of(child)) < 100


@linux_only
def test_repeated_fits_do_not_leak():
    """Losing one copy of the centers per fit would add 32 MB."""
    code = """
        X = rng.random((12, 20_000))
        def fit_many(times):
            for _ in range(times):
                lib.KMeans(n_clusters=10, init=X[:10], n_init=1, max_iter=1).fit(X)
            return peak_megabytes()
        before = fit_many(4)
        print(fit_many(20) - before)
    """
    with python_process(code) as child:
        assert float(output_of(child)) < 16
