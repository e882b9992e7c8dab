"""Hidden tests of the embeddings assignment: other sizes, edge cases and gradients."""

import torch
from test_a2_embeddings import (
    PAD,
    agreements,
    build_classifier,
    chunk_gradients,
    classifier_gradients,
    classifier_weights,
    corrupt_twice,
    edge_scores,
    expect_chunk,
    expect_one_end_replaced,
    gradients_of,
    in_order,
    page_gradient,
    random_edges,
    random_visits,
    sentences,
    share,
    spread_vectors,
)

from labgrade.testing import exercise, weight


@exercise("skipgram_pairs")
@weight(3)
def test_pairs_of_uneven_batches(student, draw, expect):
    """Any mix of lengths and windows works, and a sentence may give no pairs."""
    for lengths, window in [([9, 0, 1, 9, 6], 4), ([2], 1), ([3, 3], 3), ([14, 11], 8)]:
        pairs = student.skipgram_pairs(sentences(draw, lengths, vocabulary=9), window)
        expect(in_order(pairs), what="the pairs, sorted")


@exercise("negative_sampling_loss")
@weight(2)
def test_negative_sampling_at_other_sizes(student, draw, expect):
    """The loss is right with one pair, one negative, equal sizes and large dot products."""
    for b, k, d, scale in [(1, 4, 3, 1), (5, 1, 2, 1), (3, 3, 3, 1), (6, 4, 5, 10)]:
        arguments = [scale * draw.normal(*shape) for shape in [(b, d), (b, d), (b, k, d)]]
        expect(student.negative_sampling_loss(*arguments), what="the loss")
        found = gradients_of(student, "negative_sampling_loss", arguments)
        expect(found, atol=1e-4 * scale, what="the gradients")


@exercise("nearest_neighbours")
@weight(1)
def test_neighbours_at_other_sizes(student, draw, expect):
    """One query or one neighbour keeps its axis, and the scale of the table does not matter."""
    for count, queries, k, scale in [(12, 1, 5, 1), (10, 14, 1, 30), (11, 11, 10, 0.5)]:
        vectors = scale * spread_vectors(draw, count, 6)
        expect(student.nearest_neighbours(vectors, draw.integers(0, count, queries), k))
        expect.unchanged()


@exercise("edge_score")
@weight(2)
def test_edge_score_under_any_broadcast(student, draw, expect):
    """Any of the three arguments may be the one with the most axes."""
    for shapes, result in [
        ([(6, 4), (4,), (3, 1, 4)], (3, 6)),
        ([(5,), (2, 3, 4, 5), (4, 5)], (2, 3, 4)),
        ([(3, 3), (3, 3), (3, 3)], (3,)),
        ([(1, 6), (1, 6), (1, 6)], (1,)),
    ]:
        arguments = [draw.normal(*shape) for shape in shapes]
        expect(student.edge_score(*arguments))
        expect.unchanged()
        found = gradients_of(student, "edge_score", arguments, draw.normal(*result))
        expect(found, atol=1e-4, what="the gradients")


@exercise("corrupt_edges")
@weight(1)
def test_a_single_copy(student, draw, expect):
    """With k = 1 the copies keep their axis, and both ends are still replaced equally often."""
    edges = random_edges(draw, 10_000, 3000)
    copies = student.corrupt_edges(edges, 3000, 1)
    expect.unchanged()
    expect_one_end_replaced(expect, edges, copies, 1)


@exercise("corrupt_edges")
@weight(1)
def test_two_copies_of_a_small_graph(student, expect):
    """Two copies are independent, and may draw nodes that the batch does not mention."""
    calls = student.run(corrupt_twice, torch.tensor([[0, 5, 0]]).repeat(3500, 1), 3, 2)
    sources, destinations = ([copies[..., end] for copies in calls] for end in (0, 2))
    # An end is node 0 with probability 2/3, and each other node with 1/6: two agree half the time.
    expect([agreements(*sources), agreements(*destinations)], equals=[[0.5] * 3] * 2, atol=0.06)
    new_nodes = sources[0] + destinations[0]
    expect([share(new_nodes == node) for node in range(3)], equals=[1 / 3] * 3, atol=0.04)
    expect(share(new_nodes[:, 0] == new_nodes[:, 1]), equals=1 / 3, atol=0.055)


@exercise("margin_loss")
@weight(2)
def test_margin_loss_at_other_sizes(student, draw, expect):
    """The loss is right when B = K, when K = 1, and when scores are not cosines."""
    for count, k, scale, margin in [(5, 5, 0.1, 0.45), (9, 1, 0.1, 1.25), (3, 8, 4.0, 6.0)]:
        arguments = *edge_scores(draw, count, k, scale), margin
        expect(student.margin_loss(*arguments), what="the loss")
        expect.unchanged()
        expect(gradients_of(student, "margin_loss", arguments), what="the gradients")


@exercise("margin_loss")
@weight(1)
def test_a_cleared_margin_costs_nothing(student, draw, expect):
    """Edges that clear the margin give no loss, and the margin may be zero."""
    positive, negative = draw.uniform(3, low=2, high=3), draw.uniform(3, 6)
    expect(student.margin_loss(positive, negative, 0.5), equals=0.0)
    expect(student.margin_loss(positive - 2, negative, 0.0))
    expect(student.margin_loss(positive, positive[:, None].repeat(1, 2), 0.7), equals=4.2)


@exercise("batched_negatives")
@weight(2)
def test_chunks_with_shared_nodes(student, draw, expect):
    """Only the diagonal is left out, even when two edges share a node."""
    for size, width in [(6, 4), (5, 5)]:
        chunk = source, _, destination = [
            draw.normal(*shape) for shape in [(size, width), (width,), (size, width)]
        ]
        source[3], destination[4] = source[0], destination[1]
        expect_chunk(expect, student.batched_negatives(*chunk))
        expect(student.run(chunk_gradients, *chunk, draw.normal(2, size)), atol=1e-4)


@exercise("filtered_ranks")
@weight(2)
def test_ranks_at_any_scale(student, draw, expect):
    """Scores may be large or close together, and only equal ones tie."""
    for offset, step, dtype in [
        (-5000, 300, torch.float32),
        (0, 1e-9, torch.float32),
        (40, 1, torch.float32),
        (torch.finfo(torch.float32).min, 1e37, torch.float32),
        (1, 1e-12, torch.float64),
    ]:
        scores = offset + step * draw.integers(0, 6, 7, 15).to(dtype)
        known, targets = draw.uniform(7, 15) < 0.3, draw.integers(0, 15, 7)
        scores[0, targets[0]] = offset  # the lowest score, which no finite mask can undercut
        expect(student.filtered_ranks(scores, targets, known))
        expect.unchanged()


@exercise("filtered_ranks")
@weight(1)
def test_a_constant_model_ranks_in_the_middle(student, draw, expect):
    """Equal scores give the middle rank, and a target with no rivals comes first."""
    known = draw.uniform(6, 6) < 0.4
    known[0], known[1] = True, False
    expect(student.filtered_ranks(torch.zeros(6, 6), draw.integers(0, 6, 6), known))


@exercise("ranking_metrics")
@weight(2)
def test_metrics_at_other_cutoffs(student, draw, expect):
    """Any k works, with one question or many, and MRR does not depend on k."""
    ranks = torch.cat([torch.tensor([1.0, 1.5, 3.0, 3.5, 9000.0]), draw.integers(2, 60, 18) / 2])
    for k in (1, 3, 100):
        expect(student.ranking_metrics(ranks, k))
    expect(student.ranking_metrics(torch.tensor([8.0]), 5))


@exercise("tag_scores")
@weight(2)
def test_tag_scores_at_other_sizes(student, draw, expect):
    """Scores and gradients are right for long texts, a single text and a single tag."""
    for texts, length, tags in [(5, 12, 3), (1, 3, 6), (4, 1, 1), (4, 4, 4)]:
        tokens = draw.integers(1, 9, texts, length)
        tokens[:, :-1][draw.uniform(texts, length - 1) < 0.4] = PAD
        arguments = draw.normal(9, 4), draw.normal(tags, 4), tokens
        expect(student.tag_scores(*arguments))
        expect.unchanged()
        upstream = draw.normal(texts, tags)
        expect(gradients_of(student, "tag_scores", arguments, upstream), atol=1e-4)


@exercise("page_scores")
@weight(3)
def test_page_scores_at_other_sizes(student, draw, expect):
    """A user may have visited two pages or all of them, and page 0 is a page like any other."""
    for counts, pages in [([2, 9, 5, 7], 9), ([4], 7), ([2, 5, 3, 4, 5], 5)]:
        arguments = draw.normal(pages, 6), *random_visits(draw, counts, pages)
        expect(student.page_scores(*arguments))
        expect.unchanged()
        upstream = draw.normal(len(counts), pages)
        expect(student.run(page_gradient, *arguments, upstream), atol=1e-4)


def classify_as_the_table_trains(work, weights, nodes, step):
    """A NodeClassifier in evaluation mode, before and after its table's owner takes a step."""
    classifier, table = build_classifier(work, weights)
    before = classifier.eval()(nodes).detach()
    with torch.no_grad():
        table += step
    return before, classifier(nodes).detach(), table.requires_grad


def owners_gradient(work, weights, nodes, upstream):
    """The table's gradient, when its owner calls backward before and after a NodeClassifier."""
    classifier, table = build_classifier(work, weights)
    embedding, everyone = classifier.embedding, torch.arange(len(table))
    (embedding(everyone) * upstream[0]).sum().backward()
    classifier(nodes).sum().backward()
    loss = (embedding(everyone) * upstream[1]).sum()
    if loss.requires_grad:
        loss.backward()
    return torch.zeros_like(table) if table.grad is None else table.grad


@exercise("NodeClassifier")
@weight(2)
def test_the_table_still_belongs_to_its_owner(student, draw, expect):
    """The classifier reads the current vectors, and neither trains nor freezes them."""
    weights = classifier_weights(draw, 9, 5, 4)
    for nodes in (draw.integers(0, 9, 1), draw.integers(0, 9, 5)):
        expect(student.run(classify_as_the_table_trains, weights, nodes, draw.normal(9, 5)))
        expect(student.run(classifier_gradients, weights, nodes, draw.normal(len(nodes), 4)))
    found = student.run(owners_gradient, weights, nodes, draw.normal(2, 9, 5))
    expect(found, what="the owner's gradient")
