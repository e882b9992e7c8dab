"""Public tests of the masked language models assignment."""

import math

import torch

from labgrade.testing import exercise, weight
from labkit.lm_plots import draw_masking, draw_tables

PAD, UNK, MASK, SEP, IGNORE = 0, 1, 2, 3, -100
TORCH_ATTENTION = [
    "scaled_dot_product_attention",
    "multi_head_attention_forward",
    "MultiheadAttention",
]
TORCH_LOSSES = ["cross_entropy", "nll_loss", "CrossEntropyLoss", "NLLLoss"]
DEEP = {"atol": 1e-4, "rtol": 1e-3}  # rounding grows over several layers


def flags(*rows):
    """Turn strings such as "110" into a table of booleans."""
    return torch.tensor([[digit == "1" for digit in row] for row in rows])


def padded(draw, vocab_size, *rows):
    """Draw words, and put a special token wherever a row has its id in place of a "w"."""
    return torch.tensor(
        [[draw.rng.randint(4, vocab_size) if c == "w" else int(c) for c in row] for row in rows]
    )


# The shapes of each module's weights, which the tests supply.


def inside(name, shapes):
    return {f"{name}.{key}": shape for key, shape in shapes.items()}


def linear(name, inputs, outputs):
    return inside(name, {"weight": (outputs, inputs), "bias": (outputs,)})


def norm(name, width):
    return inside(name, {"weight": (width,), "bias": (width,)})


def attention_shapes(width):
    shapes = {}
    for name in ("query", "key", "value", "output"):
        shapes |= linear(name, width, width)
    return shapes


def block_shapes(width, hidden):
    shapes = norm("norm1", width) | inside("self_attention", attention_shapes(width))
    shapes |= norm("norm2", width) | linear("feed_forward.0", width, hidden)
    return shapes | linear("feed_forward.2", hidden, width)


def encoder_shapes(vocab_size, width, heads, hidden, depth):
    shapes = {
        "token_embedding.weight": (vocab_size, width),
        "position_embedding.weight": (32, width),
    }
    shapes |= norm("embedding_norm", width) | norm("final_norm", width)
    for index in range(depth):
        shapes |= inside(f"blocks.{index}", block_shapes(width, hidden))
    return shapes


def draw_weights(draw, shapes):
    """Draw weights. The norms' gains lie near 1, so that no layer's part in the result fades."""
    weights = draw.weights(shapes, scale=0.4)
    return {
        name: 1 + value / 2 if "norm" in name and name.endswith("weight") else value
        for name, value in weights.items()
    }


def loaded(module, weights):
    module.load_state_dict(weights)
    return module


def gradients(output, tensors):
    """Return the gradients of a fixed function of `output`, with zeros where none arrives."""
    return torch.autograd.grad(output.sin().sum(), tensors, materialize_grads=True)


# Exercise 1


def attention_gradients(work, query, key, value, is_real):
    """Differentiate attention(query, key, value, is_real)."""
    inputs = [tensor.requires_grad_() for tensor in (query, key, value)]
    return gradients(work.attention(*inputs, is_real), inputs)


@exercise("attention", bans=TORCH_ATTENTION)
@weight(2)
def test_attention_averages_the_values(student, draw, expect):
    """With no padding, each query gets the values averaged by a softmax of the scaled scores."""
    query, key, value = draw.normal(1, 1, 2, 5), draw.normal(1, 1, 3, 5), draw.normal(1, 1, 3, 4)
    expect(student.attention(query, key, value, flags("111")))
    expect(student.attention(10 * query, 30 * key, value, flags("111")), atol=1e-3)


@exercise("attention")
@weight(2)
def test_attention_skips_padding(student, draw, expect):
    """Padded keys get no weight, in any head, and the other weights still sum to 1."""
    query, key, value = draw.normal(2, 3, 4, 6), draw.normal(2, 3, 5, 6), draw.normal(2, 3, 5, 7)
    is_real = flags("11100", "10111")
    expect(student.attention(query, key, value, is_real))
    expect.unchanged()
    key[0, :, 3:] *= 200  # however well a padded key matches
    expect(student.attention(query, key, value, is_real))


@exercise("attention")
@weight(1)
def test_attention_gradients(student, draw, expect):
    """Gradients reach the queries, the keys and the values."""
    query, key, value = draw.normal(1, 2, 3, 5), draw.normal(1, 2, 4, 5), draw.normal(1, 2, 4, 6)
    found = student.run(attention_gradients, query, key, value, flags("1110"))
    for name, gradient in zip(("query", "key", "value"), found, strict=True):
        expect(gradient, what=f"the gradient of `{name}`", **DEEP)


# Exercise 2


def attend(work, heads, x, is_real, weights):
    """Call MultiHeadAttention(D, heads) on x and is_real, with the test's weights."""
    return loaded(work.MultiHeadAttention(x.shape[2], heads), weights)(x, is_real)


def attend_gradient(work, heads, x, is_real, weights):
    """Differentiate MultiHeadAttention(D, heads) with respect to x."""
    return gradients(attend(work, heads, x.requires_grad_(), is_real, weights), [x])[0]


@exercise("MultiHeadAttention", needs=["attention"], bans=TORCH_ATTENTION)
@weight(1)
def test_one_head(student, draw, expect):
    """With one head, x is projected three ways, attended to, and projected once more."""
    weights = draw_weights(draw, attention_shapes(4))
    expect(student.run(attend, 1, draw.normal(1, 3, 4), flags("111"), weights))


@exercise("MultiHeadAttention")
@weight(2)
def test_several_heads(student, draw, expect):
    """Each head attends over all the real tokens, with its own run of features."""
    weights = draw_weights(draw, attention_shapes(12))
    expect(student.run(attend, 3, draw.normal(2, 5, 12), flags("11111", "11100"), weights), **DEEP)


@exercise("MultiHeadAttention")
@weight(1)
def test_heads_gradient(student, draw, expect):
    """The gradient reaches x through the queries, the keys and the values."""
    weights = draw_weights(draw, attention_shapes(6))
    gradient = student.run(attend_gradient, 2, draw.normal(1, 4, 6), flags("1110"), weights)
    expect(gradient, what="the gradient of `x`", **DEEP)


# Exercise 3


def run_block(work, heads, hidden, x, is_real, weights):
    """Call EncoderBlock(D, heads, hidden) on x and is_real, with the test's weights."""
    return loaded(work.EncoderBlock(x.shape[2], heads, hidden), weights)(x, is_real)


def block_gradient(work, heads, hidden, x, is_real, weights):
    """Differentiate EncoderBlock(D, heads, hidden) with respect to x."""
    return gradients(run_block(work, heads, hidden, x.requires_grad_(), is_real, weights), [x])[0]


@exercise("EncoderBlock", needs=["MultiHeadAttention"], bans=["TransformerEncoderLayer"])
@weight(2)
def test_block_adds_two_branches(student, draw, expect):
    """Each branch reads a normalised copy of the state, and is added to the state itself."""
    weights = draw_weights(draw, block_shapes(6, 7))
    expect(student.run(run_block, 2, 7, draw.normal(1, 4, 6), flags("1110"), weights), **DEEP)
    expect.unchanged()


@exercise("EncoderBlock")
@weight(1)
def test_block_gradient(student, draw, expect):
    """The gradient reaches x through both branches, and around them."""
    weights = draw_weights(draw, block_shapes(6, 5))
    gradient = student.run(
        block_gradient, 3, 5, draw.normal(2, 4, 6), flags("1111", "1100"), weights
    )
    expect(gradient, what="the gradient of `x`", **DEEP)


# Exercise 4

SIZES = {"vocab_size": 11, "width": 6, "heads": 2, "hidden": 7, "depth": 2}


def encode(work, sizes, tokens, positions, weights):
    """Call Encoder(**sizes) on tokens and positions, with the test's weights."""
    encoder = loaded(work.Encoder(**sizes), weights)
    return encoder(tokens) if positions is None else encoder(tokens, positions)


def encoder_gradients(work, sizes, tokens, weights):
    """Differentiate Encoder(**sizes) on tokens with respect to its two embedding tables."""
    encoder = loaded(work.Encoder(**sizes), weights)
    tables = [encoder.token_embedding.weight, encoder.position_embedding.weight]
    return gradients(encoder(tokens), tables)


@exercise("Encoder", needs=["EncoderBlock"], bans=["TransformerEncoder", "TransformerEncoderLayer"])
@weight(1.5)
def test_encoder_runs_every_layer(student, draw, expect):
    """Token and position embeddings are summed, normalised, encoded and normalised again."""
    weights = draw_weights(draw, encoder_shapes(**SIZES))
    expect(student.run(encode, SIZES, padded(draw, 11, "wwww"), None, weights), **DEEP)


@exercise("Encoder")
@weight(1.5)
def test_encoder_takes_padding_and_positions(student, draw, expect):
    """Only PAD is hidden from attention, and positions that are given are used."""
    weights = draw_weights(draw, encoder_shapes(**SIZES))
    tokens = padded(draw, 11, "w2w13", "ww300")
    expect(student.run(encode, SIZES, tokens, None, weights), **DEEP)
    positions = torch.tensor([[0, 1, 0, 1, 2], [4, 5, 6, 0, 0]])
    expect(student.run(encode, SIZES, tokens, positions, weights), **DEEP)


@exercise("Encoder")
@weight(1)
def test_encoder_gradients(student, draw, expect):
    """Gradients reach both embedding tables."""
    weights = draw_weights(draw, encoder_shapes(**SIZES))
    words, places = student.run(encoder_gradients, SIZES, padded(draw, 11, "www"), weights)
    expect(words, what="the gradient of the token embeddings", atol=1e-3, rtol=1e-3)
    expect(places[:4], what="the gradient of positions 0 to 3", atol=1e-3, rtol=1e-3)


# Exercise 5. Masking is random, so these tests count what happens to thousands of tokens.

SENTENCES = [
    "a large bird that runs fast but cannot fly [SEP]",
    "a small [UNK] that sings at night [SEP] [PAD] [PAD]",
    "a tree that bears [MASK] fruit but cannot bear frost",
]
WORDS = sorted({word for sentence in SENTENCES for word in sentence.split()})


def margin(chance, trials):
    """Return how far a share may stray. Right code goes further once in a billion times."""
    return 6.5 * math.sqrt(chance * (1 - chance) / trials) + 2 / trials


def share(events):
    return events.double().mean().item()


class Masking:
    """The result of one call of mask_tokens on copies of `SENTENCES`, with the ids shuffled."""

    def __init__(self, student, draw, expect, copies, collection=list, **options):
        self.words = [WORDS[index] for index in draw.permutation(len(WORDS))]
        self.specials = [index for index, word in enumerate(self.words) if word.startswith("[")]
        self.mask_id = self.words.index("[MASK]")
        rows = [[self.words.index(word) for word in sentence.split()] for sentence in SENTENCES]
        self.tokens = torch.tensor(rows).repeat(copies, 1)
        self.ordinary = torch.tensor([word[0] != "[" for word in self.words])[self.tokens]
        self.chance = options.get("mask_prob", 0.15)
        self._expect = expect

        self.inputs, self.labels = student.mask_tokens(
            self.tokens, self.mask_id, len(WORDS), collection(self.specials), **options
        )
        expect(list(self.inputs.shape), equals=list(self.tokens.shape), what="the inputs' shape")
        expect(list(self.labels.shape), equals=list(self.tokens.shape), what="the labels' shape")
        self.selected, self.changed = self.labels != IGNORE, self.inputs != self.tokens

    def picture(self, expected, got):
        return draw_masking(self.tokens, self.inputs, self.labels, self.words, self.specials)

    def expect(self, value, equals, what, atol=0):
        self._expect(value, equals=equals, what=what, atol=atol, picture=self.picture)

    def expect_never(self, events, what):
        self.expect(bool(events.any()), False, f"whether {what}")

    def expect_rate(self):
        selected = self.selected[self.ordinary]
        what = "the share of ordinary tokens that have a label"
        self.expect(share(selected), self.chance, what, margin(self.chance, len(selected)))

    def expect_fates(self):
        chosen = self.selected & self.ordinary
        masked, changed = self.inputs[chosen] == self.mask_id, self.changed[chosen]
        same = 0.1 / (len(WORDS) - len(self.specials))  # a random id that is the original
        self.expect(
            [share(masked), share(changed & ~masked), share(~changed)],
            [0.8, 0.1 - same, 0.1 + same],
            "the shares of selected tokens that are masked, are another word, and are the same",
            margin(0.8, self.chance * self.ordinary.sum().item()),
        )


def mask_many_times(work, calls, *arguments):
    """Call mask_tokens several times with the same arguments, and stack inputs and labels."""
    tokens, *others = arguments
    results = [work.mask_tokens(tokens.clone(), *others) for _ in range(calls)]
    return [torch.stack(tables) for tables in zip(*results, strict=True)]


@exercise("mask_tokens")
@weight(1)
def test_share_selected(student, draw, expect):
    """Ordinary tokens are selected with probability mask_prob, which is 0.15 by default."""
    Masking(student, draw, expect, 500).expect_rate()
    Masking(student, draw, expect, 200, mask_prob=0.7).expect_rate()


@exercise("mask_tokens")
@weight(1.5)
def test_special_tokens_are_left_alone(student, draw, expect):
    """A special token is never selected or changed, whether special_ids is a list, tuple or set."""
    for collection in (list, tuple, set):
        result = Masking(student, draw, expect, 60, collection, mask_prob=0.5)
        result.expect_never(result.selected & ~result.ordinary, "a special token has a label")
        result.expect_never(result.changed & ~result.ordinary, "a special token was changed")
        result.expect_rate()
    _, labels = student.mask_tokens(torch.tensor([[0, 1, 2, 3, 4, 5]]), 5, 6, [4, 5], 1.0)
    what = "the labels at mask_prob 1, when only the ids 4 and 5 are special"
    expect(labels, equals=torch.tensor([[0, 1, 2, 3, IGNORE, IGNORE]]), what=what)


@exercise("mask_tokens")
@weight(1.5)
def test_labels_are_the_original_tokens(student, draw, expect):
    """Selected positions are labelled with the original token, and nothing else is changed."""
    result = Masking(student, draw, expect, 100, mask_prob=0.5)
    expect.unchanged()
    wrong = result.selected & (result.labels != result.tokens)
    result.expect_never(wrong, "a label is neither the original token nor -100")
    result.expect_never(result.changed & ~result.selected, "a token with no label was changed")
    types = [str(result.inputs.dtype), str(result.labels.dtype)]
    expect(types, equals=["torch.int64", "torch.int64"], what="the types of inputs and labels")
    result.expect_rate()


@exercise("mask_tokens")
@weight(2)
def test_three_fates(student, draw, expect):
    """Of the selected tokens, 80% are masked, 10% get a random id and 10% stay."""
    Masking(student, draw, expect, 700, mask_prob=0.6).expect_fates()


@exercise("mask_tokens")
@weight(1)
def test_random_ids_are_uniform(student, draw, expect):
    """Each random id is drawn on its own, uniformly from the ordinary ids."""
    mask_id, first, second, word = (1 + draw.permutation(6)[:4]).tolist()
    specials = [first, mask_id, second]
    inputs, _ = student.mask_tokens(torch.full((300, 40), word), mask_id, 8, specials, 1.0)
    strays = (inputs == first) | (inputs == second) | (inputs < 0) | (inputs >= 8)
    expect(bool(strays.any()), equals=False, what="whether a random id is special or out of range")
    others = [index for index in range(8) if index not in (*specials, word)]
    expect(
        [share(inputs == index) for index in others],
        equals=[0.1 / 5] * 4,
        atol=margin(0.1 / 5, 12000),
        what=f"the shares of the inputs that became each of the ids {others}",
    )
    for table, direction in [(inputs, "along the rows"), (inputs.T, "down the columns")]:
        drawn = table[(table != mask_id) & (table != word)]
        what = f"the share of random ids that repeat the one before, {direction}"
        expect(share(drawn[1:] == drawn[:-1]), equals=0.25, atol=margin(0.25, 800), what=what)
    inputs, _ = student.mask_tokens(torch.full((100, 40), 10), MASK, 12, list(range(10)), 1.0)
    what = "the share of 10s that became 11, when those are the only ordinary ids"
    expect(share(inputs == 11), equals=0.1 / 2, atol=margin(0.1 / 2, 4000), what=what)


@exercise("mask_tokens")
@weight(1)
def test_draws_are_independent(student, draw, expect):
    """Each token's draws are independent of its neighbours, other rows and earlier calls."""
    tokens = draw.integers(4, 9, 800, 6)
    inputs, labels = student.run(mask_many_times, 2, tokens, MASK, 9, [0, 1, 2, 3], 0.5)
    selected = labels != IGNORE
    for axis, pair in enumerate(["in two calls", "in two rows", "side by side"]):
        along = selected.movedim(axis, 0)
        what = f"the share of pairs of tokens {pair} that are both selected, at mask_prob 0.5"
        expect(share(along[::2] & along[1::2]), equals=0.25, atol=margin(0.25, 4800), what=what)
    first, second = inputs[:, selected.all(dim=0)] == MASK
    what = "the share of tokens selected in two calls that are masked in just one of them"
    expect(share(first != second), equals=2 * 0.8 * 0.2, atol=margin(0.32, 1000), what=what)
    selected = student.run(mask_many_times, 400, tokens[:1, :4], MASK, 9, [0, 1, 2, 3])[1] != IGNORE
    what = "the share of calls on four tokens that select none of them"
    expect(share(selected.sum(dim=(1, 2)) == 0), equals=0.85**4, atol=margin(0.5, 400), what=what)
    inputs, _ = student.run(mask_many_times, 20, tokens[:17], MASK, 9, [0, 1, 2, 3], 1.0)
    masks = (inputs == MASK).sum(dim=(1, 2))
    # Separate draws give counts with a range near 15, and fail here about once in 10^10 runs.
    what = "whether the number of masks among 102 selected tokens varies from call to call"
    expect(bool(masks.max() - masks.min() > 2), equals=True, what=what)


# Exercise 6


def labels_at(draw, vocab_size, *rows):
    """Draw a label for each "1", and put IGNORE at each "0"."""
    return torch.tensor(
        [[draw.rng.randint(vocab_size) if c == "1" else IGNORE for c in row] for row in rows]
    )


def loss_gradient(work, logits, labels):
    """Differentiate masked_lm_loss(logits, labels) with respect to the logits."""
    return torch.autograd.grad(work.masked_lm_loss(logits.requires_grad_(), labels), logits)[0]


@exercise("masked_lm_loss", bans=TORCH_LOSSES)
@weight(2)
def test_loss_is_the_mean_over_scored_positions(student, draw, expect):
    """The loss is the mean cross-entropy over the scored positions of the whole batch."""
    labels = labels_at(draw, 5, "101", "010")
    labels[0, 0] = 0  # a label like any other
    expect(student.masked_lm_loss(2 * draw.normal(2, 3, 5), labels))
    expect.unchanged()


@exercise("masked_lm_loss")
@weight(1)
def test_loss_in_awkward_cases(student, draw, expect):
    """The loss takes (N, V) logits, stays finite when they are large, and is 0 with no labels."""
    logits, labels = draw.normal(4, 3), labels_at(draw, 3, "1101")[0]
    expect(student.masked_lm_loss(logits, labels))
    logits[0], labels[0] = torch.tensor([300.0, -200.0, 0.0]), 1
    expect(student.masked_lm_loss(logits, labels))
    expect(student.masked_lm_loss(logits, torch.full((4,), IGNORE)), equals=0.0)
    expect(student.masked_lm_loss(logits[:0], labels[:0]), equals=0.0)


@exercise("masked_lm_loss")
@weight(1)
def test_loss_gradient(student, draw, expect):
    """The gradient reaches the logits of the scored positions, and no others."""
    gradient = student.run(loss_gradient, draw.normal(2, 3, 4), labels_at(draw, 4, "100", "011"))
    expect(gradient, what="the gradient of `logits`")


# Exercise 7

SHALLOW = SIZES | {"depth": 1}


def predictor_weights(draw, sizes):
    shapes = inside("encoder", encoder_shapes(**sizes)) | {"bias": (sizes["vocab_size"],)}
    return draw_weights(draw, shapes)


def predict(work, sizes, inputs, labels, positions, weights):
    """Call MaskedLM(Encoder(**sizes)) on inputs, labels and positions, with the test's weights."""
    return loaded(work.MaskedLM(work.Encoder(**sizes)), weights)(inputs, labels, positions)


def predictor_gradients(work, sizes, inputs, labels, weights):
    """Differentiate the loss of MaskedLM(Encoder(**sizes)) on inputs and labels."""
    model = loaded(work.MaskedLM(work.Encoder(**sizes)), weights)
    tensors = [model.encoder.token_embedding.weight, model.bias]
    return torch.autograd.grad(model(inputs, labels)[0], tensors, materialize_grads=True)


@exercise("MaskedLM", needs=["Encoder", "masked_lm_loss"])
@weight(2)
def test_predictor_scores_labelled_positions(student, draw, expect):
    """Each labelled position gets a row of logits, from the tied embeddings and the bias."""
    inputs, labels = padded(draw, 11, "w2ww", "2ww0"), labels_at(draw, 11, "0101", "1000")
    labels[0, 1] = 0  # a label like any other
    weights = predictor_weights(draw, SHALLOW)
    for positions in (None, torch.tensor([[0, 1, 0, 1], [3, 4, 5, 0]])):
        loss, logits = student.run(predict, SHALLOW, inputs, labels, positions, weights)
        expect(logits, what="the logits", **DEEP)
        expect(loss, what="the loss", **DEEP)


@exercise("MaskedLM")
@weight(1)
def test_predictor_gradients(student, draw, expect):
    """The embeddings get a gradient both as inputs and as outputs, and the bias gets one too."""
    inputs, labels = padded(draw, 11, "w2w2"), labels_at(draw, 11, "0101")
    weights = predictor_weights(draw, SHALLOW)
    table, bias = student.run(predictor_gradients, SHALLOW, inputs, labels, weights)
    expect(table, what="the gradient of the token embeddings", **DEEP)
    expect(bias, what="the gradient of the bias", **DEEP)


# Exercise 8


def pool_gradient(work, states, is_real):
    """Differentiate mean_pool(states, is_real) with respect to the states."""
    return gradients(work.mean_pool(states.requires_grad_(), is_real), [states])[0]


@exercise("mean_pool")
@weight(1.5)
def test_pooling_skips_padding(student, draw, expect):
    """Each sentence gets the mean of its own real states."""
    expect(student.mean_pool(draw.normal(3, 4, 2), flags("1111", "1100", "1011")))
    expect.unchanged()


@exercise("mean_pool")
@weight(0.5)
def test_pooling_gradient(student, draw, expect):
    """The gradient reaches the real states, and not the padding."""
    gradient = student.run(pool_gradient, draw.normal(1, 3, 2), flags("110"))
    expect(gradient, what="the gradient of `states`")


# Exercise 9


def classifier_weights(draw, sizes, classes):
    shapes = inside("encoder", encoder_shapes(**sizes)) | linear("head.0", sizes["width"], classes)
    return draw_weights(draw, shapes)


def classifier(work, sizes, weights):
    classes, width = weights["head.0.weight"].shape
    head = torch.nn.Sequential(torch.nn.Linear(width, classes), torch.nn.Tanh())
    return loaded(work.Classifier(work.Encoder(**sizes), head), weights)


def classify(work, sizes, tokens, weights):
    """Call Classifier(Encoder(**sizes), head) on tokens. The head is a Linear and then a Tanh."""
    return classifier(work, sizes, weights)(tokens)


def classifier_gradient(work, sizes, tokens, weights):
    """Differentiate Classifier(Encoder(**sizes), head) on tokens."""
    model = classifier(work, sizes, weights)
    return gradients(model(tokens), [model.encoder.final_norm.weight])[0]


@exercise("Classifier", needs=["Encoder", "mean_pool"])
@weight(1.5)
def test_classifier_pools_then_applies_the_head(student, draw, expect):
    """The head is applied to the mean of each sentence's real states."""
    tokens, weights = padded(draw, 11, "ww1w3", "www00"), classifier_weights(draw, SHALLOW, 3)
    expect(student.run(classify, SHALLOW, tokens, weights), **DEEP)


@exercise("Classifier")
@weight(0.5)
def test_classifier_trains_the_encoder(student, draw, expect):
    """The gradient reaches the encoder."""
    tokens, weights = padded(draw, 11, "wwww"), classifier_weights(draw, SHALLOW, 3)
    gradient = student.run(classifier_gradient, SHALLOW, tokens, weights)
    expect(gradient, what="the gradient of the encoder's last gain", **DEEP)


# Exercise 10


def sentences(draw, *lengths):
    return [draw.integers(4, 100, length).tolist() for length in lengths]


def expect_batch(expect, batch):
    for name, table in zip(("tokens", "positions", "languages"), batch, strict=True):
        expect(table, what=f"`{name}`", picture=draw_tables)


@exercise("translation_batch")
@weight(1.5)
def test_one_pair(student, draw, expect):
    """Each sentence ends with its own SEP, and the positions restart for the translation."""
    tokens, positions, _ = student.translation_batch(sentences(draw, 3), sentences(draw, 2))
    expect(tokens, what="`tokens`", picture=draw_tables)
    expect(positions, what="`positions`", picture=draw_tables)
    expect.unchanged()


@exercise("translation_batch")
@weight(1.5)
def test_pairs_of_different_lengths(student, draw, expect):
    """Each token has its sentence's language, and all three tables are padded with 0."""
    sources, targets = sentences(draw, 4, 1, 2), sentences(draw, 1, 2, 4)
    sources[1][0] = 100  # the shortest row has the highest id
    expect_batch(expect, student.translation_batch(sources, targets))


# Exercise 11


def two_clouds(draw, queries, candidates, width):
    """Draw two sets of vectors, each with its own offset and with very different lengths."""
    return [
        draw.normal(count, width) * draw.normal(count, 1).exp() + 1.5 * draw.normal(width)
        for count in (queries, candidates)
    ]


@exercise("match_sentences")
@weight(2)
def test_matches_have_the_highest_centred_cosine(student, draw, expect):
    """Each query gets the candidate with the highest cosine, once each set is centred."""
    expect(student.match_sentences(*two_clouds(draw, 24, 13, 3)))
    expect.unchanged()


# Extras


@exercise("corrupt_spans")
@weight(0)
def test_each_span_gets_a_sentinel(student, expect):
    """Each span becomes one sentinel, and the targets list the spans and a closing sentinel."""
    for spans in ([(2, 4), (6, 7)], [(0, 1), (3, 5), (6, 8)], []):
        inputs, targets = student.corrupt_spans(list(range(10, 18)), spans, [99, 98, 97, 96, 95])
        expect(inputs, what="the inputs")
        expect(targets, what="the targets")
        expect.unchanged()


@exercise("infill_spans")
@weight(0)
def test_each_span_gets_one_mask(student, expect):
    """Each span becomes exactly one mask, even if it is empty."""
    for spans in ([(1, 3)], [(1, 3), (4, 4)], [(0, 0), (2, 5), (6, 6)], []):
        expect(student.infill_spans(list(range(10, 16)), spans, 99))
        expect.unchanged()


@exercise("language_probabilities")
@weight(0)
def test_rare_languages_are_sampled_more(student, expect):
    """The shares are raised to the power alpha, and then made to sum to 1."""
    for alpha in (0.3, 1.0, 0.0):
        expect(student.language_probabilities(torch.tensor([9000, 900, 100]), alpha))
