"""Hidden tests of the masked language models assignment: other sizes, and edge cases."""

import torch
from test_a1_masked_lm import (
    DEEP,
    IGNORE,
    Masking,
    attend,
    attention_shapes,
    block_shapes,
    classifier_weights,
    classify,
    draw_weights,
    encode,
    encoder_shapes,
    expect_batch,
    flags,
    labels_at,
    margin,
    padded,
    predict,
    predictor_weights,
    run_block,
    sentences,
    share,
    two_clouds,
)

from labgrade.testing import exercise, weight

LARGER = {"vocab_size": 17, "width": 8, "heads": 4, "hidden": 5, "depth": 3}


@exercise("attention")
@weight(1)
def test_attention_when_axes_coincide(student, draw, expect):
    """Padding hides a sentence's keys, even when every axis has the same size."""
    query, key, value = draw.normal(3, 3, 3, 3, 3)
    expect(student.attention(query, key, value, flags("011", "110", "010")))


@exercise("attention")
@weight(1)
def test_attention_with_low_scores(student, draw, expect):
    """Padding gets no weight even if every real score is far below zero."""
    query, key, value = draw.normal(2, 1, 1, 4), draw.normal(2, 1, 6, 4), draw.normal(2, 1, 6, 3)
    query[..., 0], key[..., 0] = 20, -15
    expect(student.attention(query, key, value, flags("101101", "001110")), atol=1e-3)


@exercise("MultiHeadAttention")
@weight(2)
def test_heads_of_other_sizes(student, draw, expect):
    """Any number of heads works, with padding anywhere, and on a single token."""
    weights = draw_weights(draw, attention_shapes(8))
    is_real = flags("0111011", "1111111", "1000000")
    for heads in (2, 8):
        expect(student.run(attend, heads, draw.normal(3, 7, 8), is_real, weights), **DEEP)
    expect(student.run(attend, 4, draw.normal(1, 1, 8), flags("1"), weights), **DEEP)


@exercise("EncoderBlock")
@weight(1)
def test_block_on_a_batch(student, draw, expect):
    """The block handles a batch of large states with padding anywhere."""
    weights = draw_weights(draw, block_shapes(8, 9))
    x, is_real = 2 + 4 * draw.normal(3, 5, 8), flags("10110", "11111", "01000")
    expect(student.run(run_block, 2, 9, x, is_real, weights), **DEEP)


@exercise("Encoder")
@weight(1)
def test_deeper_encoder(student, draw, expect):
    """Three blocks run in order, and default positions count padding too."""
    weights = draw_weights(draw, encoder_shapes(**LARGER))
    tokens = padded(draw, 17, "w0w21w3", "00wwwww", "w000000")
    expect(student.run(encode, LARGER, tokens, None, weights), **DEEP)


@exercise("Encoder")
@weight(1)
def test_rows_longer_than_the_position_table(student, draw, expect):
    """Positions that restart allow rows longer than the table of positions."""
    sizes = LARGER | {"depth": 1, "heads": 1}
    weights = draw_weights(draw, encoder_shapes(**sizes))
    tokens, positions = padded(draw, 17, 2 * (16 * "w" + "3")), torch.arange(17).repeat(1, 2)
    expect(student.run(encode, sizes, tokens, positions, weights), **DEEP)


@exercise("mask_tokens")
@weight(1.5)
def test_fates_at_the_default_rate(student, draw, expect):
    """The three fates keep their shares at the default mask_prob."""
    result = Masking(student, draw, expect, 700, tuple)
    result.expect_rate()
    result.expect_fates()


@exercise("mask_tokens")
@weight(1.5)
def test_fates_with_two_ordinary_ids(student, draw, expect):
    """A random id may be the original, and a token's fate does not depend on where it is."""
    tokens = 1 + 2 * draw.integers(0, 2, 160, 120)
    inputs, _ = student.mask_tokens(tokens, 0, 5, [4, 0, 2], mask_prob=1.0)
    for event, chance in [
        (inputs == 0, 0.8),
        (inputs == 4 - tokens, 0.05),
        (inputs == tokens, 0.15),
    ]:
        expect(share(event), equals=chance, atol=margin(chance, 19200))
        for half in (event[:80], event[:, :60]):
            expect(share(half), equals=chance, atol=margin(chance, 9600))
    masked = inputs == 0
    for both in (masked[::2] & masked[1::2], masked[:, ::2] & masked[:, 1::2]):
        expect(share(both), equals=0.64, atol=margin(0.64, 9600))


@exercise("mask_tokens")
@weight(1)
def test_selecting_all_or_nothing(student, draw, expect):
    """mask_prob 1 selects every ordinary token and 0 none, and a row may be all special."""
    tokens, specials = padded(draw, 200, "ww2w0ww", "0000000", "3wwwww1"), [3, 2, 1, 0]
    expect(student.mask_tokens(tokens, 2, 200, specials, mask_prob=1.0)[1])
    for batch, chance in [(tokens.repeat(200, 1), 0.0), (tokens[1:2], 1.0)]:
        inputs, labels = student.mask_tokens(batch, 2, 200, specials, mask_prob=chance)
        expect(inputs, equals=batch)
        expect(labels, equals=torch.full_like(batch, IGNORE))


@exercise("masked_lm_loss")
@weight(1)
def test_loss_with_an_unscored_sentence(student, draw, expect):
    """A sentence with no labels adds nothing, and a batch with none scores 0."""
    logits, labels = 3 * draw.normal(3, 6, 9), labels_at(draw, 9, "110111", "000000", "000100")
    expect(student.masked_lm_loss(logits, labels))
    expect(student.masked_lm_loss(logits[1:2], labels[1:2]), equals=0.0)


@exercise("masked_lm_loss")
@weight(1)
def test_loss_with_one_label(student, draw, expect):
    """A single scored position gives its own cross-entropy, however far the logits are shifted."""
    logits, labels = draw.normal(1, 4, 7), labels_at(draw, 7, "0010")
    for shift in (0, -150, 150):
        expect(student.masked_lm_loss(logits + shift, labels), atol=1e-3)


@exercise("MaskedLM")
@weight(2)
def test_predictor_on_other_batches(student, draw, expect):
    """The logits come in reading order, and a single labelled position still gives (1, V)."""
    inputs = padded(draw, 17, "ww2w3", "wwww0", "2w200")
    positions, weights = draw.integers(0, 32, 3, 5), predictor_weights(draw, LARGER)
    for rows in (("00111", "00000", "10100"), ("00000", "01000", "00000")):
        labels = labels_at(draw, 17, *rows)
        loss, logits = student.run(predict, LARGER, inputs, labels, positions, weights)
        expect(logits, **DEEP)
        expect(loss, **DEEP)


@exercise("mean_pool")
@weight(1)
def test_pooling_other_batches(student, draw, expect):
    """Pooling ignores large states at padding, and counts a real state that is zero."""
    states, is_real = draw.normal(4, 4, 4), flags("0010", "1111", "0111", "1001")
    states[~is_real], states[1, 2] = 50, 0
    expect(student.mean_pool(states, is_real))
    expect(student.mean_pool(draw.normal(1, 5, 1), flags("11010")))


@exercise("Classifier")
@weight(1)
def test_classifier_on_other_batches(student, draw, expect):
    """Special tokens other than PAD are pooled, and one sentence still gives one row."""
    weights = classifier_weights(draw, LARGER, 5)
    for rows in (("2w13ww", "w00000", "0ww0w0"), ("ww30",)):
        expect(student.run(classify, LARGER, padded(draw, 17, *rows), weights), **DEEP)


@exercise("translation_batch")
@weight(2)
def test_other_pairs(student, draw, expect):
    """The longest pair can be anywhere, sentences can be one token, and UNK is a word."""
    sources, targets = sentences(draw, 1, 7, 3, 9), sentences(draw, 1, 6, 8, 1)
    sources[1][2] = targets[2][0] = 1
    expect_batch(expect, student.translation_batch(sources, targets))
    expect_batch(expect, student.translation_batch(sentences(draw, 2, 3), sentences(draw, 3, 2)))
    expect_batch(expect, student.translation_batch(sentences(draw, 20), sentences(draw, 17)))


@exercise("match_sentences")
@weight(1)
def test_matching_other_sizes(student, draw, expect):
    """There can be more candidates than queries, or as many."""
    expect(student.match_sentences(*two_clouds(draw, 9, 31, 6)))
    expect(student.match_sentences(*two_clouds(draw, 12, 12, 12)))


@exercise("corrupt_spans")
@weight(0)
def test_spans_of_other_sentences(student, draw, expect):
    """Spans may touch each other, or cover the whole sentence."""
    for spans in ([(1, 2), (2, 6), (9, 11)], [(0, 11)]):
        tokens, sentinels = draw.integers(5, 500, 11).tolist(), [803, 801, 807, 800]
        inputs, targets = student.corrupt_spans(tokens, spans, sentinels)
        expect(inputs, what="the inputs")
        expect(targets, what="the targets")
        expect.unchanged()


@exercise("infill_spans")
@weight(0)
def test_infilling_other_sentences(student, draw, expect):
    """Spans that touch get a mask each, and one may cover the whole sentence."""
    for spans in ([(1, 2), (2, 6), (8, 8)], [(0, 9)]):
        expect(student.infill_spans(draw.integers(5, 500, 9).tolist(), spans, 4))
        expect.unchanged()


@exercise("language_probabilities")
@weight(0)
def test_sampling_other_languages(student, draw, expect):
    """The probabilities are right for any counts."""
    expect(student.language_probabilities(draw.integers(1, 50_000, 7), 0.7))
