"""Public tests of the vision transformer assignment.

The functions that take `work` are probes: they run beside your code and measure it.
"""

from functools import partial

import numpy as np
import torch

from labgrade.testing import exercise, weight
from labkit.vision_pictures import compare_masks, compare_patches

SIZES = {
    "image_size": 12,
    "patch_size": 4,
    "channels": 3,
    "dim": 8,
    "depth": 2,
    "heads": 2,
    "hidden": 11,
    "classes": 7,
}


def linear(name, before, after):
    return {f"{name}.weight": (after, before), f"{name}.bias": (after,)}


def norm(name, dim):
    return {f"{name}.weight": (dim,), f"{name}.bias": (dim,)}


def inside(name, shapes):
    return {f"{name}.{key}": shape for key, shape in shapes.items()}


def attention_shapes(dim):
    inputs = {"in_proj_weight": (3 * dim, dim), "in_proj_bias": (3 * dim,)}
    return inside("layer", inputs | linear("out_proj", dim, dim))


def embedding_shapes(image_size, patch_size, channels, dim, **others):
    return linear("project", channels * patch_size**2, dim) | {
        "class_token": (1, 1, dim),
        "positions": (1, 1 + (image_size // patch_size) ** 2, dim),
    }


def block_shapes(dim, hidden, **others):
    shapes = norm("norm1", dim) | inside("attention", attention_shapes(dim)) | norm("norm2", dim)
    return shapes | linear("expand", dim, hidden) | linear("contract", hidden, dim)


def vit_shapes(**sizes):
    shapes = inside("embedding", embedding_shapes(**sizes))
    for i in range(sizes["depth"]):
        shapes |= inside(f"blocks.{i}", block_shapes(**sizes))
    return shapes | norm("norm", sizes["dim"]) | linear("head", sizes["dim"], sizes["classes"])


def merging_shapes(dim):
    return norm("norm", 4 * dim) | {"reduce.weight": (2 * dim, 4 * dim)}


def loaded(module, weights):
    module.load_state_dict(weights)
    return module


def input_gradient(function, x, upstream):
    total = (function(x.requires_grad_()) * upstream).sum()
    return torch.autograd.grad(total, x, materialize_grads=True)[0]


def parameter_gradients(module, x, upstream):
    names, parameters = zip(*module.named_parameters(), strict=True)
    total = (module(x) * upstream).sum()
    gradients = torch.autograd.grad(total, parameters, materialize_grads=True)
    return dict(zip(names, gradients, strict=True))


# Exercise 1


def patchify_gradient(work, images, patch_size, upstream):
    """The gradient of patchify(images, patch_size) with respect to images."""
    return input_gradient(lambda x: work.patchify(x, patch_size), images, upstream)


@exercise("patchify")
@weight(2)
def test_patchify_colour_picture(student, draw, expect):
    """Patches are in reading order, and each holds channel, then row, then column."""
    y, x = torch.meshgrid(torch.arange(12.0), torch.arange(16.0), indexing="ij")
    ring = (torch.hypot(y - 5, x - 7) - 4).abs() < 1
    picture = torch.stack([x / 15, y / 11, ring.float()])
    images = 0.9 * picture + draw.uniform(2, 3, 12, 16, high=0.1)
    expect(student.patchify(images, 4), picture=partial(compare_patches, grid=(3, 4), channels=3))
    expect.unchanged()


@exercise("patchify")
@weight(1)
def test_patchify_square_grey_image(student, draw, expect):
    """On a square image with one channel, each patch is a square of neighbouring pixels."""
    images = torch.linspace(0, 0.9, 36).reshape(6, 6) + draw.uniform(1, 1, 6, 6, high=0.05)
    expect(student.patchify(images, 3), picture=partial(compare_patches, grid=(2, 2), channels=1))


@exercise("patchify")
@weight(1)
def test_patchify_gradient(student, draw, expect):
    """Each pixel gets the gradient of the entry that it was copied to."""
    got = student.run(patchify_gradient, draw.normal(2, 3, 4, 10), 2, draw.normal(2, 10, 12))
    expect(got, what="the gradient")


# Exercise 2


def embed(work, images, sizes, weights):
    """PatchEmbedding(Config(**sizes))(images), with the test's weights."""
    return loaded(work.PatchEmbedding(work.Config(**sizes)), weights)(images)


def embedding_gradients(work, images, sizes, weights, upstream):
    """The gradient of PatchEmbedding's output with respect to each of its parameters."""
    module = loaded(work.PatchEmbedding(work.Config(**sizes)), weights)
    return parameter_gradients(module, images, upstream)


@exercise("PatchEmbedding", needs=["Config", "patchify"])
@weight(3)
def test_embedding_tokens(student, draw, expect):
    """The class token comes first, then the projected patches, each plus its position."""
    weights = draw.weights(embedding_shapes(**SIZES))
    expect(student.run(embed, draw.normal(2, 3, 12, 12), SIZES, weights), what="the tokens")


@exercise("PatchEmbedding")
@weight(1)
def test_embedding_gradients(student, draw, expect):
    """The projection, the class token and the positions all get their gradients."""
    images, weights = draw.normal(2, 3, 12, 12), draw.weights(embedding_shapes(**SIZES))
    got = student.run(embedding_gradients, images, SIZES, weights, draw.normal(2, 10, 8))
    expect(got, what="the gradients")


# Exercise 3

BLOCK = {"dim": 8, "heads": 2, "hidden": 11}


def run_block(work, x, mask, sizes, weights):
    """Block(**sizes)(x, mask), with the test's weights."""
    return loaded(work.Block(**sizes), weights)(x, mask)


def block_gradient(work, x, sizes, weights, upstream):
    """The gradient of Block(**sizes)(x) with respect to x."""
    return input_gradient(loaded(work.Block(**sizes), weights), x, upstream)


def random_mask(draw, sequences, tokens):
    """Every token may attend to itself, so that no row is empty."""
    return (draw.uniform(sequences, tokens, tokens) < 0.5) | torch.eye(tokens, dtype=torch.bool)


@exercise("Block", bans=["TransformerEncoderLayer"])
@weight(2)
def test_block_output(student, draw, expect):
    """Attention and then the MLP each read a normalised copy, and add their result."""
    weights = draw.weights(block_shapes(**BLOCK))
    expect(student.run(run_block, draw.normal(3, 5, 8), None, BLOCK, weights), atol=3e-5)
    expect.unchanged()


@exercise("Block")
@weight(1)
def test_block_mask(student, draw, expect):
    """The mask reaches the attention layer as it is."""
    x, mask = draw.normal(3, 5, 8), random_mask(draw, 3, 5)
    expect(student.run(run_block, x, mask, BLOCK, draw.weights(block_shapes(**BLOCK))), atol=3e-5)


@exercise("Block")
@weight(1)
def test_block_gradient(student, draw, expect):
    """The gradient flows along both branches of each sum."""
    x, weights = draw.normal(3, 5, 8), draw.weights(block_shapes(**BLOCK))
    got = student.run(block_gradient, x, BLOCK, weights, draw.normal(3, 5, 8))
    expect(got, atol=1e-4, what="the gradient")


# Exercise 4


def classify(work, images, sizes, weights):
    """ViT(Config(**sizes))(images), with the test's weights."""
    return loaded(work.ViT(work.Config(**sizes)), weights)(images)


def vit_gradients(work, images, sizes, weights, upstream):
    """The gradient of the ViT's logits with respect to each of its parameters."""
    return parameter_gradients(loaded(work.ViT(work.Config(**sizes)), weights), images, upstream)


@exercise("ViT", needs=["Config", "patchify", "PatchEmbedding", "Block"])
@weight(3)
def test_vit_logits(student, draw, expect):
    """The head reads the normalised class token that comes out of the last block."""
    images, weights = draw.normal(5, 3, 12, 12), draw.weights(vit_shapes(**SIZES))
    expect(student.run(classify, images, SIZES, weights), atol=1e-4, what="the logits")


@exercise("ViT")
@weight(1)
def test_vit_gradients(student, draw, expect):
    """Every parameter, from the head back to the embedding, gets its gradient."""
    images, weights = draw.normal(2, 3, 12, 12), draw.weights(vit_shapes(**SIZES))
    got = student.run(vit_gradients, images, SIZES, weights, draw.normal(2, 7))
    expect(got, atol=1e-4, what="the gradients")


# Exercise 5


def count(work, models):
    """count_parameters(Config(**sizes)) for the sizes of each model."""

    def refuse(module, name, parameter):
        raise RuntimeError("count_parameters must use arithmetic, and build no model or layer.")

    with torch.nn.modules.module.register_module_parameter_registration_hook(refuse):
        return [work.count_parameters(work.Config(**sizes)) for sizes in models]


@exercise("count_parameters", needs=["Config"])
@weight(1)
def test_count_known_models(student, expect):
    """The example in the text, ViT-B/16 and ViT-L/16 have their known sizes, as ints."""
    tiny = {"image_size": 4, "patch_size": 2, "channels": 1, "dim": 2}
    tiny |= {"depth": 1, "heads": 1, "hidden": 3, "classes": 5}
    large = {"dim": 1024, "depth": 24, "heads": 16, "hidden": 4096}
    got = student.run(count, [tiny, {}, large])
    expect(np.array(got), equals=np.array([90, 86_567_656, 304_326_632]), what="the counts")


@exercise("count_parameters")
@weight(2)
def test_count_any_sizes(student, draw, expect):
    """The count is right whatever the sizes."""
    models = [
        {"image_size": 35, "patch_size": 7, "channels": 4, "dim": 6 * dim}
        | {"depth": depth, "heads": 3, "hidden": hidden, "classes": classes}
        for dim, depth, hidden, classes in draw.integers(3, 40, 3, 4).tolist()
    ]
    expect(student.run(count, models), what="the counts")


# Exercise 6


def attention_weights(draw, layers, batch, heads, tokens):
    weights = draw.uniform(layers, batch, heads, tokens, tokens, low=0.05) ** 3
    return weights / weights.sum(dim=-1, keepdim=True)


@exercise("attention_rollout")
@weight(1)
def test_rollout_one_layer(student, draw, expect):
    """One layer's rollout is half the mean of its heads, plus half the identity."""
    weights = attention_weights(draw, 1, 2, 3, 4)
    expect(student.attention_rollout(weights))


@exercise("attention_rollout")
@weight(2)
def test_rollout_three_layers(student, draw, expect):
    """The layers' matrices are multiplied, with the last layer on the left."""
    expect(student.attention_rollout(attention_weights(draw, 3, 2, 4, 5)))
    expect.unchanged()


# Exercise 7


def costs(work, maps):
    """attention_cost(height, width, dim[, window]) for each of the maps."""
    return [work.attention_cost(*sizes) for sizes in maps]


@exercise("attention_cost")
@weight(1)
def test_cost_global(student, draw, expect):
    """Global attention is one sequence of all the tokens."""
    maps = [(side, side + more, dim) for side, more, dim in draw.integers(5, 30, 2, 3).tolist()]
    expect(student.run(costs, [(4, 4, 3), *maps]), what="the costs")


@exercise("attention_cost")
@weight(1)
def test_cost_in_windows(student, draw, expect):
    """Windowed attention is one short sequence for each window, and its cost is an int."""
    rows, more, dim = draw.integers(4, 20, 3).tolist()
    maps = [(m * rows, m * (rows + more), dim, m) for m in (3, 7)]
    expect(np.array(student.run(costs, [(4, 4, 3, 2), *maps])), what="the costs")


# Exercise 8


def partition_gradient(work, x, window, upstream):
    """The gradient of window_partition(x, window) with respect to x."""
    return input_gradient(lambda x: work.window_partition(x, window), x, upstream)


@exercise("window_partition")
@weight(2)
def test_partition_order(student, draw, expect):
    """Windows go image by image in reading order, and so do the tokens inside each."""
    expect(student.window_partition(draw.normal(2, 6, 12, 5), 3))
    expect.unchanged()


@exercise("window_partition")
@weight(1)
def test_partition_gradient(student, draw, expect):
    """Each token of a square map gets the gradient of the place that it was copied to."""
    got = student.run(partition_gradient, draw.normal(1, 6, 6, 5), 2, draw.normal(9, 4, 5))
    expect(got, what="the gradient")


# Exercise 9


def reverse_gradient(work, windows, window, height, width, upstream):
    """The gradient of window_reverse(windows, window, height, width) with respect to windows."""
    return input_gradient(
        lambda x: work.window_reverse(x, window, height, width), windows, upstream
    )


@exercise("window_reverse")
@weight(1)
def test_reverse_order(student, draw, expect):
    """Every token returns to its place in its own image."""
    expect(student.window_reverse(draw.normal(16, 9, 5), 3, 6, 12))
    expect.unchanged()


@exercise("window_reverse")
@weight(1)
def test_reverse_gradient(student, draw, expect):
    """Each token of a window gets the gradient of its place in a square map."""
    got = student.run(reverse_gradient, draw.normal(9, 4, 5), 2, 6, 6, draw.normal(1, 6, 6, 5))
    expect(got, what="the gradient")


# Exercise 10


@exercise("shifted_window_mask", needs=["window_partition"])
@weight(2)
def test_mask_square_maps(student, expect):
    """Tokens may attend to each other if they agree on whether their row and column wrapped."""
    expect(student.shifted_window_mask(6, 6, 3, 1), what="the mask", picture=compare_masks)
    expect(student.shifted_window_mask(4, 4, 2, 1), what="the mask", picture=compare_masks)


@exercise("shifted_window_mask")
@weight(1)
def test_mask_wide_map(student, expect):
    """The map need not be square, and the shift can be anything from 0 to M - 1."""
    expect(student.shifted_window_mask(6, 9, 3, 2), what="the mask", picture=compare_masks)
    expect(student.shifted_window_mask(4, 6, 2, 0), what="the mask", picture=compare_masks)


@exercise("shifted_window_mask")
@weight(1)
def test_mask_row_sums(student, expect):
    """Each token may attend to as many tokens as its piece of its window holds."""
    mask = student.shifted_window_mask(10, 10, 5, 3)
    expect(mask.sum(-1), what="the number of True entries in each row")
    assert mask.dtype == torch.bool, f"The mask should be a bool tensor, not {mask.dtype}."


# Exercise 11


def attend(work, x, window, shift, weights):
    """attend_in_windows(x, block, window, shift), where block is one attention layer."""
    block = loaded(work.SelfAttention(x.shape[-1], 2), weights)
    return work.attend_in_windows(x, block, window, shift)


def attend_gradient(work, x, window, shift, weights, upstream):
    """The gradient of attend_in_windows(x, block, window, shift) with respect to x."""
    return input_gradient(lambda x: attend(work, x, window, shift, weights), x, upstream)


@exercise(
    "attend_in_windows",
    needs=["SelfAttention", "window_partition", "window_reverse", "shifted_window_mask"],
)
@weight(3)
def test_attend_with_a_shift(student, draw, expect):
    """Each token sees its own part of its shifted window, and ends where it began."""
    x, weights = draw.normal(2, 6, 9, 4), draw.weights(attention_shapes(4))
    expect(student.run(attend, x, 3, 1, weights), atol=3e-5)
    expect.unchanged()


@exercise("attend_in_windows")
@weight(1)
def test_attend_without_a_shift(student, draw, expect):
    """With a shift of 0 the windows are the regular ones, and the gradient flows back."""
    x, weights = draw.normal(1, 4, 6, 8), draw.weights(attention_shapes(8), scale=0.3)
    expect(student.run(attend, x, 2, 0, weights), atol=3e-5)
    got = student.run(attend_gradient, x, 2, 0, weights, draw.normal(1, 4, 6, 8))
    expect(got, atol=1e-4, what="the gradient")


# Exercise 12


def merge(work, x, weights):
    """PatchMerging(D)(x), with the test's weights."""
    return loaded(work.PatchMerging(x.shape[-1]), weights)(x)


def merging_gradient(work, x, weights, upstream):
    """The gradient of PatchMerging(D)(x) with respect to x."""
    return input_gradient(lambda x: merge(work, x, weights), x, upstream)


@exercise("PatchMerging")
@weight(2)
def test_merging_output(student, draw, expect):
    """Each 2 x 2 group is joined down first, then normalised, then reduced."""
    expect(student.run(merge, draw.normal(2, 6, 8, 5), draw.weights(merging_shapes(5))))


@exercise("PatchMerging")
@weight(1)
def test_merging_gradient(student, draw, expect):
    """The gradient reaches all four tokens of each group."""
    x, weights = draw.normal(1, 4, 4, 3), draw.weights(merging_shapes(3))
    got = student.run(merging_gradient, x, weights, draw.normal(1, 2, 2, 6))
    expect(got, atol=3e-5, what="the gradient")


# Extra


@exercise("relative_position_index")
@weight(0)
def test_relative_index(student, expect):
    """Each pair's entry follows from its row offset and its column offset."""
    expect(student.relative_position_index(2))
    expect(student.relative_position_index(3))
