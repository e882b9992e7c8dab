"""The embeddings references against scipy, scikit-learn and torch's own losses."""

from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import special, stats
from scipy.spatial import distance
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors

from labkit import embedding_data
from labkit.embedding_training import DESTINATION, SOURCE, few_shot_split, link_questions


@pytest.fixture(scope="module")
def a2(reference):
    return reference("a2_embeddings")


@pytest.fixture(scope="module")
def graph():
    return embedding_data.load_graph()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("window", [1, 3, 20])
def test_skipgram_pairs_follow_the_definition(a2, window):
    sentences = [torch.randint(1, 6, (length,)) for length in (9, 1, 4, 7)]
    expected = Counter(
        (int(words[i]), int(words[j]))
        for words in sentences
        for i, j in np.ndindex(len(words), len(words))
        if 1 <= abs(i - j) <= window
    )
    pairs = a2.skipgram_pairs(torch.nn.utils.rnn.pad_sequence(sentences, True), window)
    assert Counter(map(tuple, pairs.tolist())) == expected


def test_negative_sampling_is_scikit_learns_log_loss(a2):
    centre, candidates = normal(6, 4), normal(6, 5, 4)
    chances = special.expit(np.einsum("bd,bkd->bk", centre, candidates))
    expected = metrics.log_loss([1, 0, 0, 0, 0] * 6, chances.ravel(), normalize=False) / 6
    assert_close(a2.negative_sampling_loss(centre, candidates[:, 0], candidates[:, 1:]), expected)


def test_neighbours_are_scikit_learns(a2):
    vectors, queries = normal(60, 5), torch.randint(60, (20,))
    search = NearestNeighbors(n_neighbors=7, metric="cosine").fit(vectors.numpy())
    expected = search.kneighbors(return_distance=False)[queries]
    assert a2.nearest_neighbours(vectors, queries, 7).tolist() == expected.tolist()


def test_edge_scores_are_scipys_cosines(a2):
    source, relation, destination = normal(5, 3), normal(3), normal(5, 3)
    expected = 1 - distance.cdist(source, relation + destination, "cosine")
    assert_close(a2.edge_score(source[:, None], relation, destination), expected)

    positive, negative = a2.batched_negatives(source, relation, destination)
    assert_close(positive, expected.diagonal())
    for i, row in enumerate(negative):
        assert_close(row, np.r_[np.delete(expected[i], i), np.delete(expected[:, i], i)])


def test_corruptions_pass_a_chi_squared_test(a2):
    copies = a2.corrupt_edges(torch.tensor([[1, 9, 3]]), 6, 60_000)[0]
    counts = Counter(map(tuple, copies.tolist()))
    ways = Counter([(node, 9, 3) for node in range(6)] + [(1, 9, node) for node in range(6)])
    assert counts.keys() == ways.keys()
    fit = stats.chisquare([counts[edge] for edge in ways], [5000 * n for n in ways.values()])
    assert fit.pvalue > 1e-4


def test_margin_loss_is_torchs_multi_margin_loss(a2):
    scores = normal(7, 5)
    first = torch.zeros(7, dtype=torch.long)
    expected = 5 * F.multi_margin_loss(scores, first, margin=0.3, reduction="sum")
    assert_close(a2.margin_loss(scores[:, 0], scores[:, 1:], 0.3), expected)


def test_filtered_ranks_are_scipys_average_ranks(a2):
    scores, targets = torch.randint(-4, 4, (200, 30)).float(), torch.randint(30, (200,))
    known = torch.rand(200, 30) < 0.3
    candidates = np.where(known & (torch.arange(30) != targets[:, None]), np.nan, -scores)
    ranks = stats.rankdata(candidates, method="average", axis=1, nan_policy="omit")
    assert_close(a2.filtered_ranks(scores, targets, known), ranks[range(200), targets])


@pytest.mark.parametrize("k", [1, 3, 10])
def test_metrics_are_scikit_learns(a2, k):
    scores, targets = normal(200, 30), torch.randint(30, (200,))
    ranks = a2.filtered_ranks(scores, targets, torch.zeros(200, 30, dtype=torch.bool))
    # With one relevant label, average precision is the reciprocal rank.
    mrr = metrics.label_ranking_average_precision_score(np.eye(30)[targets], scores.numpy())
    hits = metrics.top_k_accuracy_score(targets.numpy(), scores.numpy(), k=k, labels=range(30))
    assert_close(a2.ranking_metrics(ranks, k), (mrr, hits))


def test_tag_scores_are_cosines_of_torchs_embedding_bags(a2):
    words, tags, tokens = normal(5, 4), normal(3, 4), torch.randint(5, (6, 9))
    texts = F.embedding_bag(tokens, words, mode="sum", padding_idx=a2.PAD)
    assert_close(a2.tag_scores(words, tags, tokens), 1 - distance.cdist(texts, tags, "cosine"))


def test_page_scores_are_scipys_cosines(a2):
    pages = normal(5, 3)
    visited = torch.tensor([[1, 1, 0, 1, 0], [0, 1, 0, 0, 1]], dtype=torch.bool)
    expected = 1 - distance.cdist(torch.stack([pages[0] + pages[3], pages[1]]), pages, "cosine")
    expected[[0, 0, 1], [0, 3, 1]] = -np.inf
    assert_close(a2.page_scores(pages, visited, torch.tensor([1, 4])), expected)


def test_an_optimiser_moves_the_head_and_not_the_table(a2):
    classifier = a2.NodeClassifier(torch.nn.Embedding(6, 4), 3)
    before = {name: value.clone() for name, value in classifier.state_dict().items()}
    classifier(torch.arange(6)).square().sum().backward()
    torch.optim.AdamW(classifier.parameters()).step()
    moved = {name for name, now in classifier.state_dict().items() if not now.equal(before[name])}
    assert moved == {"head.weight", "head.bias"}


def test_operators_are_numpys_products(a2):
    relation, destination = normal(6), normal(6)
    assert_close(
        a2.diagonal_operator(relation, destination), np.diag(relation) @ destination.numpy()
    )
    r, d = (x[:3].numpy() + 1j * x[3:].numpy() for x in (relation, destination))
    assert_close(a2.complex_operator(relation, destination), np.r_[(r * d).real, (r * d).imag])


def test_training_edges_do_not_give_held_out_ones_away(graph):
    joined = {frozenset(ends) for ends in graph.train[:, ::2].tolist()}
    held_out = torch.cat([graph.validation, graph.test])[:, ::2].tolist()
    assert len(held_out) == 2000
    assert joined.isdisjoint(map(frozenset, held_out))
    assert len(set().union(*joined)) == len(graph.nodes)


@pytest.mark.parametrize("blank", [SOURCE, DESTINATION])
def test_the_filter_holds_exactly_the_true_answers(graph, blank):
    facts, asked = torch.cat([graph.train, graph.validation, graph.test]), 0
    given = [column for column in range(3) if column != blank]
    for edges, known in link_questions(graph, graph.test[::20], blank):
        for edge, row in zip(edges, known, strict=True):
            answers = facts[(facts[:, given] == edge[given]).all(dim=1), blank]
            assert row.nonzero()[:, 0].tolist() == sorted(answers.tolist())
            asked += 1
    assert asked == 50


def test_few_shot_nodes_are_balanced_and_never_tested_on(graph):
    labelled, unlabelled = few_shot_split(graph.node_classes, 20)
    assert set(labelled.tolist()).isdisjoint(unlabelled.tolist())
    assert graph.node_classes[labelled].bincount().tolist() == [20] * 8
    assert graph.node_classes[unlabelled].bincount().tolist() == [200] * 8
