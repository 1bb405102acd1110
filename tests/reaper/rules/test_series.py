import numpy as np
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from reaper.rules.series import Series


@seed(1)
@settings(max_examples=100)
@given(
    readings=st.dictionaries(st.integers(0, 5000), st.integers(0, 100), min_size=1, max_size=30),
    lengths=st.lists(st.integers(1, 6000), min_size=1, max_size=3),
    data=st.data(),
)
def test_weights_give_the_same_means_as_mean(readings, lengths, data):
    series = Series.of(list(readings), list(readings.values()))
    end = data.draw(st.sampled_from(sorted(readings)))
    starts = [end - length for length in lengths]
    counted, weights = series.weights(starts, end)
    assert np.allclose(weights @ series.values[counted], series.mean(starts, end), atol=1e-5)
