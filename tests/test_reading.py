"""Notebooks and exported scripts are read into cells."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from labgrade.model.errors import Refusal
from labgrade.submission.notebook import read_notebook

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=400)
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["code", "x = 1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["cells", "source", "cell_type", "metadata", "worksheets", "labgrade"]),
            inner,
        )
    ),
)


@SEEDED
@given(JSON)
def test_any_json_is_read_or_refused(document):
    with suppress(Refusal):
        assert isinstance(read_notebook("a.ipynb", json.dumps(document).encode()).code, str)
