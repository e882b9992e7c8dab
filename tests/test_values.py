"""What crosses from a worker, how it is compared, and which general slips are recognised."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from labgrade.judge.hints import hint_for_value
from labgrade.judge.values import Tolerance, mismatch, plain
from labgrade.sandbox import wire

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)
SHAPES = array_shapes(min_dims=0, min_side=0, max_side=3)
DATA = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | arrays(st.sampled_from(["f4", "f8", "i8", "?"]), SHAPES),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.integers(), inner, max_size=2)
    ),
    max_leaves=6,
)


@SEEDED
@given(DATA)
def test_plain_data_arrives_as_it_was_sent(value):
    assert repr(wire.decode(wire.encode(value))) == repr(value)


@SEEDED
@given(DATA, st.integers(0, 200), st.binary(max_size=4))
def test_damaged_bytes_give_a_value_or_a_value_error(value, position, damage):
    message = wire.encode(value)
    with suppress(ValueError):
        arrived = wire.decode(message[:position] + damage + message[position + len(damage) :])
        assert len(wire.encode(arrived)) > wire.LENGTH.size


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int32])
def test_tensors_of_any_width_and_layout_arrive(dtype):
    sent = torch.arange(6).reshape(2, 3).to(dtype).T
    assert wire.decode(wire.encode(sent)).tolist() == [[0, 3], [1, 4], [2, 5]]


def problem(want, got):
    found = mismatch(plain(want), got, Tolerance(), typed=True)
    return found and found.problem


IDS = torch.tensor([1, 2, 3])


@pytest.mark.parametrize(
    ("want", "got", "expected"),
    [
        (torch.tensor(0.5), 0.5, None),
        (IDS, [1, 2, 3], None),
        ((IDS, IDS), torch.stack([IDS, IDS]), None),
        ([(0, 1), (1, 0)], [[0, 1], [1, 0]], None),
        ((0.5, 0.25), (torch.tensor(0.5), np.float32(0.25)), None),
        (torch.zeros(0, 2), [], None),
        (197, 197.0, None),
        (-np.inf, -np.inf, None),
        (-np.inf, -1e30, "values"),
        (np.nan, np.nan, "values"),
        (632_045_800, 632_045_801, "values"),
        (IDS, IDS.float(), "type"),
        (IDS, IDS[None], "shape"),
        (torch.ones(3), 1.0, "shape"),
        (torch.ones(3), [], "shape"),
        ((IDS, IDS), (IDS,), "form"),
        (1.0, "1.0", "form"),
        (1.0, wire.Opaque("Any"), "form"),
        ({"a": 1}, {"a": 1, "b": 2}, "form"),
    ],
)
def test_values_are_compared_by_content_and_exact_shape(want, got, expected):
    assert problem(want, got) == expected


WANT = np.random.RandomState(0).normal(size=(2, 3, 3))


@pytest.mark.parametrize(
    ("got", "phrase"),
    [
        (None, "gradient is cut"),
        (WANT.swapaxes(0, 1), "axes 0 and 1 are swapped"),
        (WANT.swapaxes(1, 2), "axes 1 and 2 are swapped"),
        (WANT[None], "axis of length 1"),
        (WANT[::-1], "another order"),
        (-WANT, "sign"),
        (WANT * 2.5, "2.5 times"),
        (WANT + 1, "off by +1"),
        (WANT * np.nan, "NaN"),
        (WANT * np.inf, "infinity"),
        (WANT * 0, "gradient is cut"),
    ],
)
def test_general_slips_are_named(got, phrase):
    found = mismatch(WANT, got, Tolerance(), typed=True)
    assert phrase in hint_for_value(found, Tolerance(), "the gradient")


@pytest.mark.parametrize(("want", "got"), [(WANT, WANT**2), (0.731, 0.912)])
def test_an_ordinary_wrong_value_gets_no_guess(want, got):
    assert hint_for_value(mismatch(plain(want), got, Tolerance(), True), Tolerance(), "it") == ""
