"""Hidden tests of the vision transformer assignment: other sizes, and the edges of each rule."""

from test_a3_vision_transformer import (
    attend,
    attend_gradient,
    attention_shapes,
    attention_weights,
    block_shapes,
    classify,
    count,
    embed,
    embedding_shapes,
    merge,
    merging_shapes,
    random_mask,
    run_block,
    vit_shapes,
)

from labgrade.testing import exercise, weight

OTHER = {
    "image_size": 10,
    "patch_size": 5,
    "channels": 2,
    "dim": 12,
    "depth": 4,
    "heads": 3,
    "hidden": 7,
    "classes": 6,
}


@exercise("patchify")
@weight(2)
def test_patchify_other_shapes(student, draw, expect):
    """Tall images, patches of one pixel and a single patch follow the same rule."""
    expect(student.patchify(draw.normal(3, 4, 15, 10), 5))
    expect(student.patchify(draw.normal(1, 2, 3, 5), 1))
    expect(student.patchify(draw.normal(2, 5, 3, 3), 3))


@exercise("PatchEmbedding")
@weight(2)
def test_embedding_other_sizes(student, draw, expect):
    """Other sizes work, down to one image of one patch."""
    weights = draw.weights(embedding_shapes(**OTHER))
    expect(student.run(embed, draw.normal(3, 2, 10, 10), OTHER, weights))
    sizes = OTHER | {"image_size": 5}
    weights = draw.weights(embedding_shapes(**sizes))
    expect(student.run(embed, draw.normal(1, 2, 5, 5), sizes, weights))


@exercise("Block")
@weight(2)
def test_block_other_sizes(student, draw, expect):
    """Other sizes and another eps work, down to one sequence of one token."""
    sizes = {"dim": 12, "heads": 3, "hidden": 7, "eps": 0.1}
    weights = draw.weights(block_shapes(**sizes), scale=0.4)
    x, mask = draw.normal(2, 6, 12), random_mask(draw, 2, 6)
    expect(student.run(run_block, x, mask, sizes, weights), atol=3e-5)
    expect(student.run(run_block, draw.normal(1, 1, 12), None, sizes, weights), atol=3e-5)


@exercise("ViT")
@weight(2)
def test_vit_other_depths(student, draw, expect):
    """A deeper model and a model of one block work, and one image keeps its batch axis."""
    weights = draw.weights(vit_shapes(**OTHER))
    expect(student.run(classify, draw.normal(3, 2, 10, 10), OTHER, weights), atol=1e-4)
    sizes = OTHER | {"depth": 1}
    weights = draw.weights(vit_shapes(**sizes))
    expect(student.run(classify, draw.normal(1, 2, 10, 10), sizes, weights), atol=1e-4)


@exercise("count_parameters")
@weight(2)
def test_count_other_models(student, expect):
    """The count is exact for small models and for ones with billions of parameters."""
    least = OTHER | {"image_size": 5, "channels": 1, "classes": 1}
    giant = {"patch_size": 14, "dim": 1664, "depth": 48, "heads": 16, "hidden": 8192}
    expect(student.run(count, [OTHER, least, giant | {"image_size": 518, "classes": 21_843}]))


@exercise("attention_rollout")
@weight(1)
def test_rollout_other_sizes(student, draw, expect):
    """Five layers work, and so does one image with one head."""
    expect(student.attention_rollout(attention_weights(draw, 5, 3, 2, 7)))
    expect(student.attention_rollout(attention_weights(draw, 2, 1, 1, 3)))


@exercise("attention_cost")
@weight(1)
def test_cost_other_maps(student, expect):
    """The count is exact for tall maps, for windows of one token and for one whole window."""
    expect(student.attention_cost(301, 203, 97))
    expect(student.attention_cost(301, 203, 97, 7))
    expect(student.attention_cost(5, 3, 11, 1))
    expect(student.attention_cost(6, 6, 5, 6))


@exercise("window_partition")
@weight(2)
def test_partition_other_shapes(student, draw, expect):
    """Tall maps, one feature, windows of one token and a single window follow the same rule."""
    expect(student.window_partition(draw.normal(3, 20, 8, 1), 4))
    expect(student.window_partition(draw.normal(2, 3, 5, 4), 1))
    expect(student.window_partition(draw.normal(1, 5, 5, 3), 5))


@exercise("window_reverse")
@weight(2)
def test_reverse_other_shapes(student, draw, expect):
    """Tall maps, one feature, windows of one token and a single window follow the same rule."""
    expect(student.window_reverse(draw.normal(30, 16, 1), 4, 20, 8))
    expect(student.window_reverse(draw.normal(30, 1, 4), 1, 3, 5))
    expect(student.window_reverse(draw.normal(1, 25, 3), 5, 5, 5))


@exercise("shifted_window_mask")
@weight(3)
def test_mask_larger_maps(student, expect):
    """Larger windows and tall maps follow the same rule."""
    expect(student.shifted_window_mask(12, 8, 4, 2))
    expect(student.shifted_window_mask(10, 15, 5, 1))


@exercise("shifted_window_mask")
@weight(3)
def test_mask_edge_cases(student, expect):
    """The map may be one window high or wide, and the shift may be 0 or M - 1."""
    expect(student.shifted_window_mask(4, 12, 4, 3))
    expect(student.shifted_window_mask(3, 3, 3, 1))
    expect(student.shifted_window_mask(9, 3, 3, 0))


@exercise("attend_in_windows")
@weight(2)
def test_attend_other_shapes(student, draw, expect):
    """Tall maps, a single window and other shifts work, and the gradient follows the roll."""
    x, weights = draw.normal(3, 8, 4, 6), draw.weights(attention_shapes(6), scale=0.4)
    expect(student.run(attend, x, 4, 3, weights), atol=3e-5)
    expect(student.run(attend, draw.normal(1, 5, 5, 6), 5, 2, weights), atol=3e-5)
    got = student.run(attend_gradient, x, 2, 1, weights, draw.normal(3, 8, 4, 6))
    expect(got, atol=1e-4, what="the gradient")


@exercise("PatchMerging")
@weight(1)
def test_merging_other_shapes(student, draw, expect):
    """Tall maps work, and so does a map of a single group."""
    weights = draw.weights(merging_shapes(4))
    expect(student.run(merge, draw.normal(3, 10, 2, 4), weights))
    expect(student.run(merge, draw.normal(1, 2, 2, 4), weights))


@exercise("relative_position_index")
@weight(0)
def test_relative_index_of_larger_windows(student, expect):
    """The index is right for a window of any side."""
    expect(student.relative_position_index(4))
    expect(student.relative_position_index(5))
