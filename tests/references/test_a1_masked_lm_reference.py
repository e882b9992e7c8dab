"""The masked-LM references against torch's layers, transformers and the papers' examples."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

IS_REAL = torch.tensor([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0]], dtype=torch.bool)


@pytest.fixture
def a1(reference):
    torch.manual_seed(0)
    return reference("a1_masked_lm")


def randomised(module):
    """Leave no gain at 1 and no bias at 0, where a misplaced one would not show."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.5)
    return module.double()


def as_torch_attention(ours):
    theirs = nn.MultiheadAttention(12, ours.heads, batch_first=True).double()
    projections = (ours.query, ours.key, ours.value)
    theirs.in_proj_weight.data = torch.cat([layer.weight.data for layer in projections])
    theirs.in_proj_bias.data = torch.cat([layer.bias.data for layer in projections])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    return theirs


def as_torch_layer(ours):
    theirs = nn.TransformerEncoderLayer(12, 3, 7, 0.0, "gelu", batch_first=True, norm_first=True)
    theirs.self_attn = as_torch_attention(ours.self_attention)
    theirs.linear1, _, theirs.linear2 = ours.feed_forward
    theirs.norm1, theirs.norm2 = ours.norm1, ours.norm2
    return theirs


def test_attention_matches_torch(a1):
    query, key, value = torch.randn(2, 3, 4, 6), torch.randn(2, 3, 5, 6), torch.randn(2, 3, 5, 7)
    expected = F.scaled_dot_product_attention(query, key, value, IS_REAL[:, None, None])
    torch.testing.assert_close(a1.attention(query, key, value, IS_REAL), expected)


def test_heads_match_torch(a1):
    ours, x = randomised(a1.MultiHeadAttention(12, 3)), torch.randn(2, 5, 12).double()
    expected, _ = as_torch_attention(ours)(x, x, x, key_padding_mask=~IS_REAL)
    torch.testing.assert_close(ours(x, IS_REAL), expected)


def test_block_matches_torch(a1):
    ours, x = randomised(a1.EncoderBlock(12, 3, 7)), torch.randn(2, 5, 12).double()
    expected = as_torch_layer(ours)(x, src_key_padding_mask=~IS_REAL)
    torch.testing.assert_close(ours(x, IS_REAL), expected)


def test_encoder_matches_berts_embeddings_under_torchs_layers(a1):
    from transformers.models.bert.modeling_bert import BertConfig, BertEmbeddings

    ours, tokens = randomised(a1.Encoder(9, 12, 3, 7)), torch.randint(1, 9, (2, 5)) * IS_REAL
    embeddings = BertEmbeddings(BertConfig(vocab_size=9, hidden_size=12)).double().eval()
    nn.init.zeros_(embeddings.token_type_embeddings.weight)
    embeddings.word_embeddings = ours.token_embedding
    embeddings.position_embeddings = ours.position_embedding
    embeddings.LayerNorm = ours.embedding_norm
    x = embeddings(tokens)
    for block in ours.blocks:
        x = as_torch_layer(block)(x, src_key_padding_mask=~IS_REAL)
    torch.testing.assert_close(ours(tokens), ours.final_norm(x))


def test_masking_rates_match_transformers(a1):
    from transformers import BertTokenizer, DataCollatorForLanguageModeling

    words = ["[PAD]", "[UNK]", "[MASK]", "[SEP]", "[CLS]", *(f"w{n}" for n in range(995))]
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    tokens = torch.randint(5, 1000, (4000, 100))
    tokens[:, 0], tokens[:, -2], tokens[:, -1] = 4, 3, 0

    def rates(inputs, labels):
        selected = labels != -100
        assert not selected[tokens < 5].any()
        assert torch.equal(labels[selected], tokens[selected])
        events = selected, (inputs == 2)[selected], (inputs == tokens)[selected]
        return [event.double().mean().item() for event in events]

    collator = DataCollatorForLanguageModeling(tokenizer)
    expected = rates(*collator.torch_mask_tokens(tokens.clone()))
    got = rates(*a1.mask_tokens(tokens, 2, 1000, tokenizer.all_special_ids))
    assert got[0] == pytest.approx(expected[0], abs=0.005)
    assert got[1:] == pytest.approx(expected[1:], abs=0.014)


def test_loss_matches_torch(a1):
    logits, labels = torch.randn(2, 5, 9), torch.randint(9, (2, 5)).masked_fill(~IS_REAL, -100)
    expected = F.cross_entropy(logits.transpose(1, 2), labels)
    torch.testing.assert_close(a1.masked_lm_loss(logits, labels), expected)


def test_predictor_matches_a_tied_layer_at_every_position(a1):
    ours = randomised(a1.MaskedLM(a1.Encoder(9, 12, 3, 7)))
    inputs, labels = torch.randint(1, 9, (2, 2, 5))
    labels[~IS_REAL] = -100
    decoder = nn.Linear(12, 9)
    decoder.weight, decoder.bias = ours.encoder.token_embedding.weight, ours.bias
    logits = decoder(ours.encoder(inputs))
    expected = F.cross_entropy(logits.transpose(1, 2), labels), logits[IS_REAL]
    torch.testing.assert_close(ours(inputs, labels), expected)


def test_pooling_matches_an_embedding_bag(a1):
    table, tokens = torch.randn(9, 4), torch.randint(1, 9, (2, 5)) * IS_REAL
    expected = F.embedding_bag(tokens, table, mode="mean", padding_idx=0)
    torch.testing.assert_close(a1.mean_pool(table[tokens], IS_REAL), expected)


def test_padding_does_not_change_a_classification(a1):
    model = randomised(a1.Classifier(a1.Encoder(9, 12, 3, 7), nn.Linear(12, 4)))
    tokens = torch.randint(1, 9, (2, 5))
    torch.testing.assert_close(model(F.pad(tokens, (0, 3))), model(tokens))


def test_matching_agrees_with_scikit_learn(a1):
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.preprocessing import scale

    queries, candidates = torch.randn(40, 6).double() + 3, torch.randn(30, 6).double() - 2
    centred = (scale(vectors.numpy(), with_std=False) for vectors in (queries, candidates))
    expected = pairwise_distances_argmin(*centred, metric="cosine")
    assert a1.match_sentences(queries, candidates).tolist() == expected.tolist()


def test_span_corruption_gives_the_t5_papers_example(a1):
    sentence = "Thank you for inviting me to your party last week ."
    inputs, targets = a1.corrupt_spans(sentence.split(), [(2, 4), (8, 9)], ["<X>", "<Y>", "<Z>"])
    assert " ".join(inputs) == "Thank you <X> me to your party <Y> week ."
    assert " ".join(targets) == "<X> for inviting <Y> last <Z>"


def test_infilling_gives_the_bart_papers_example(a1):
    assert "".join(a1.infill_spans(list("ABC.DE."), [(1, 3), (5, 5)], "_")) == "A_.D_E."


def test_the_notebooks_worked_examples(a1):
    keys = torch.tensor([[[[1.0, 1, 1, 1], [1, -1, 1, -1], [9, 9, 9, 9]]]])
    values, is_real = torch.tensor([[[[10.0], [20], [30]]]]), torch.tensor([[True, True, False]])
    mixed = a1.attention(torch.ones(1, 1, 1, 4), keys, values, is_real)
    assert mixed.item() == pytest.approx(11.19, abs=5e-3)

    logits, labels = torch.tensor([[0.0, 0, 0], [5, 1, 1], [2, 0, 0]]), torch.tensor([2, -100, 0])
    assert a1.masked_lm_loss(logits, labels).item() == pytest.approx(0.669, abs=5e-4)

    tokens, positions, languages = a1.translation_batch([[5, 6], [7]], [[8], [9]])
    assert tokens.tolist() == [[5, 6, 3, 8, 3], [7, 3, 9, 3, 0]]
    assert positions.tolist() == [[0, 1, 2, 0, 1], [0, 1, 0, 1, 0]]
    assert languages.tolist() == [[0, 0, 0, 1, 1], [0, 0, 1, 1, 0]]

    queries, candidates = torch.tensor([[[11.0, 0], [9, 0]], [[-1, 5], [1, 5]]])
    assert a1.match_sentences(queries, candidates).tolist() == [1, 0]

    sampled = a1.language_probabilities(torch.tensor([900, 100]), 0.5)
    assert sampled.tolist() == pytest.approx([0.75, 0.25])
