"""Public tests of the embeddings assignment."""

import numpy as np
import torch

from labgrade.testing import exercise, weight
from labkit.embedding_plots import compare_scores

PAD = 0


def gradients(total, arguments):
    """Differentiate a scalar. An argument that it does not depend on gets zeros."""
    inputs = {name: x for name, x in arguments.items() if getattr(x, "requires_grad", False)}
    found = torch.autograd.grad(total, list(inputs.values()), materialize_grads=True)
    return dict(zip(inputs, found, strict=True))


def tracked(arguments):
    for x in arguments.values():
        if torch.is_tensor(x) and x.is_floating_point():
            x.requires_grad_()
    return arguments.values()


def differentiate(work, function, upstream, **arguments):
    """The gradient of (result * upstream).sum()."""
    result = getattr(work, function)(*tracked(arguments))
    return gradients((result * upstream).sum(), arguments)


PARAMETERS = {
    "negative_sampling_loss": ("centre", "context", "negatives"),
    "edge_score": ("source", "relation", "destination"),
    "margin_loss": ("positive", "negative", "margin"),
    "tag_scores": ("word_vectors", "tag_vectors", "tokens"),
    "diagonal_operator": ("relation", "destination"),
    "complex_operator": ("relation", "destination"),
}


def gradients_of(student, function, arguments, upstream=1.0):
    named = dict(zip(PARAMETERS[function], arguments, strict=True))
    return student.run(differentiate, function, upstream, **named)


def in_order(pairs):
    """Sort the rows, since any order is right."""
    pairs = torch.as_tensor(pairs)
    return pairs[np.lexsort(pairs.numpy().T[::-1])] if pairs.ndim == 2 and len(pairs) else pairs


def sentences(draw, lengths, vocabulary=50):
    tokens = draw.integers(1, vocabulary, len(lengths), max(lengths))
    for row, length in zip(tokens, lengths, strict=True):
        row[length:] = PAD
    return tokens


@exercise("skipgram_pairs")
@weight(1)
def test_pairs_by_hand(student, expect):
    """Each word is paired with the words on both sides of it, and never with padding."""
    pairs = student.skipgram_pairs(torch.tensor([[7, 4, 9, PAD]]), 1)
    expect(in_order(pairs), what="the pairs, sorted")


@exercise("skipgram_pairs")
@weight(1)
def test_pairs_stay_inside_a_sentence(student, draw, expect):
    """Pairs reach as far as the window, and never into another sentence."""
    pairs = student.skipgram_pairs(sentences(draw, [5, 2, 4]), 2)
    expect(in_order(pairs), what="the pairs, sorted")


@exercise("skipgram_pairs")
@weight(1)
def test_repeated_words_and_a_wide_window(student, draw, expect):
    """Repeated words give repeated pairs, and the window may be wider than the sentence."""
    pairs = student.skipgram_pairs(sentences(draw, [4, 1], vocabulary=4), 6)
    expect(in_order(pairs), what="the pairs, sorted")


@exercise("negative_sampling_loss")
@weight(2)
def test_negative_sampling_value(student, draw, expect):
    """The loss sums over a pair's negatives and averages over the pairs."""
    centre, context, negatives = draw.normal(2, 4), draw.normal(2, 4), draw.normal(2, 3, 4)
    expect(student.negative_sampling_loss(centre, context, negatives), what="the loss")


@exercise("negative_sampling_loss")
@weight(1)
def test_negative_sampling_gradient(student, draw, expect):
    """The gradient reaches all three arguments, even where a dot product is exactly zero."""
    arguments = draw.normal(3, 4), draw.normal(3, 4), draw.normal(3, 2, 4)
    found = gradients_of(student, "negative_sampling_loss", arguments)
    expect(found, what="the gradients")
    untrained = draw.normal(2, 3), torch.zeros(2, 3), torch.zeros(2, 1, 3)
    found = gradients_of(student, "negative_sampling_loss", untrained)
    expect(found, what="the gradients")


@exercise("negative_sampling_loss")
@weight(1)
def test_negative_sampling_with_large_scores(student, expect):
    """The loss and its gradient stay accurate when the dot products are in the hundreds."""
    centre = torch.tensor([[10.0, 0.0]])
    context = torch.tensor([[-90.0, 1.0]])
    negatives = torch.tensor([[[85.0, 2.0], [-30.0, 1.0], [0.1, 3.0]]])
    expect(student.negative_sampling_loss(centre, context, negatives), what="the loss")
    arguments = centre, context, negatives
    found = gradients_of(student, "negative_sampling_loss", arguments)
    expect(found, what="the gradients")


def spread_vectors(draw, count, width):
    """Draw up to 12 vectors of many lengths, in a random plane, with no two angles alike."""
    marks = torch.tensor([0, 2, 6, 24, 29, 40, 43, 55, 68, 75, 76, 85])  # all gaps differ
    angles = torch.deg2rad(3.7 * marks[draw.permutation(12)[:count]])
    plane = torch.linalg.qr(draw.normal(width, 2)).Q
    lengths = draw.uniform(count, 1, low=0.1, high=3)
    return lengths * torch.stack([angles.cos(), angles.sin()], dim=1) @ plane.T


@exercise("nearest_neighbours")
@weight(2)
def test_nearest_by_cosine(student, draw, expect):
    """Neighbours are the other rows with the highest cosine, nearest first."""
    vectors = spread_vectors(draw, 9, 2)
    expect(student.nearest_neighbours(vectors, torch.tensor([5, 0, 7, 2]), 3), what="the ids")
    expect.unchanged()


@exercise("nearest_neighbours")
@weight(1)
def test_a_row_is_never_its_own_neighbour(student, draw, expect):
    """With k = N - 1 every other row is listed, even one that points the opposite way."""
    vectors = spread_vectors(draw, 7, 4)
    expect(student.nearest_neighbours(vectors, torch.tensor([4, 1, 4]), 6), what="the ids")
    # Row 2 is opposite to row 1, row 3 is almost parallel to it, and row 4 is short.
    vectors = torch.tensor([[1.0, -1.0], [2.0, 0.0], [-4.0, 0.0], [50.0, 1.0], [0.004, 0.003]])
    expect(student.nearest_neighbours(vectors, torch.tensor([1, 2]), 4), what="the ids")


@exercise("edge_score", bans=["cosine_similarity", "CosineSimilarity"])
@weight(1)
def test_edge_score_value(student, draw, expect):
    """The score is the cosine of the source with the moved destination."""
    expect(student.edge_score(draw.normal(3, 4), draw.normal(3, 4), draw.normal(3, 4)))
    expect.unchanged()


@exercise("edge_score")
@weight(1)
def test_edge_score_broadcasts(student, draw, expect):
    """Leading axes broadcast, and a single edge has none."""
    expect(student.edge_score(draw.normal(2, 1, 5), draw.normal(5), draw.normal(3, 5)))
    expect(student.edge_score(draw.normal(4), draw.normal(4), draw.normal(4)))


@exercise("edge_score")
@weight(1)
def test_edge_score_gradient(student, draw, expect):
    """The gradient reaches the source, the relation and the destination."""
    arguments = draw.normal(2, 3), draw.normal(2, 3), draw.normal(2, 3)
    found = gradients_of(student, "edge_score", arguments, draw.normal(2))
    expect(found, what="the gradients")


def random_edges(draw, count, num_nodes):
    return torch.stack([draw.integers(0, high, count) for high in (num_nodes, 7, num_nodes)], dim=1)


def share(events):
    return events.double().mean().item()


def expect_one_end_replaced(expect, edges, copies, k):
    """Needs 10,000 copies and 1,000 nodes or more, for its tolerance to be safe."""
    expect(list(copies.shape), equals=[len(edges), k, 3], what="the shape")
    assert copies.dtype == torch.int64, f"Ids should be int64, and these are {copies.dtype}."
    source, relation, destination = (copies != edges[:, None]).unbind(dim=-1)
    expect(
        [share(source), share(relation), share(destination), share(source & destination)],
        equals=[0.5, 0.0, 0.5, 0.0],
        atol=0.04,
        what="the share of copies with a new source, relation, destination, and two new ends",
    )
    spoilt = int((relation | source & destination).sum())
    expect(spoilt, equals=0, what="the number of copies with a new relation or two new ends")


@exercise("corrupt_edges")
@weight(2)
def test_one_end_is_replaced(student, draw, expect):
    """Each copy has a new source or a new destination, equally often, and never both."""
    edges = random_edges(draw, 125, 1000)
    copies = student.corrupt_edges(edges, 1000, 80)
    expect.unchanged()
    expect_one_end_replaced(expect, edges, copies, 80)


@exercise("corrupt_edges")
@weight(1)
def test_new_nodes_are_uniform(student, expect):
    """Every node is equally likely to be drawn, the one that it replaces included."""
    copies = student.corrupt_edges(torch.tensor([[1, 6, 2]]).repeat(100, 1), 5, 120)
    ends = copies[..., ::2]
    expect(
        [[share(end == node) for node in range(5)] for end in ends.unbind(dim=-1)],
        equals=[[0.1, 0.6, 0.1, 0.1, 0.1], [0.1, 0.1, 0.6, 0.1, 0.1]],
        atol=0.035,
        what="how often each node is the source (first row) and the destination (second row)",
    )
    expect([int(ends.min()), int(ends.max())], equals=[0, 4], what="the lowest and highest node")


def corrupt_twice(work, edges, num_nodes, k):
    """Two calls of corrupt_edges with the same arguments."""
    return [work.corrupt_edges(edges.clone(), num_nodes, k) for _ in range(2)]


def corrupt_often(work, edges, num_nodes, k):
    """Twenty calls of corrupt_edges with the same arguments."""
    return torch.stack([work.corrupt_edges(edges.clone(), num_nodes, k) for _ in range(20)])


def agreements(first, second):
    """Say how often a copy agrees with the next copy, the next edge's and the next call's."""
    pairs = (first[:, 1:], first[:, :-1]), (first[1:], first[:-1]), (first, second)
    return [share(a == b) for a, b in pairs]


@exercise("corrupt_edges")
@weight(1)
def test_copies_are_independent(student, draw, expect):
    """Each copy makes its own draws, on every call."""
    edges = random_edges(draw, 90, 1000)
    calls = student.run(corrupt_twice, edges, 1000, 70)
    changes = [copies != edges[:, None] for copies in calls]
    sides = [changed[..., 0] for changed in changes]
    nodes = [(copies * changed).sum(dim=-1) for copies, changed in zip(calls, changes, strict=True)]
    expect(
        [agreements(*sides), agreements(*nodes)],
        equals=[[0.5, 0.5, 0.5], [0.0, 0.0, 0.0]],
        atol=0.05,
        what="how often two copies replace the same end (first row) and draw the same node (second"
        " row), when they are of one edge, of two edges, and from two calls",
    )
    few = edges[:6]
    calls = student.run(corrupt_often, few, 1000, 10)
    new_sources = (calls[..., 0] != few[:, :1]).sum(dim=(1, 2))
    # Fair coins give counts with a range near 14, and fail here about once in 10^10 runs.
    assert new_sources.max() - new_sources.min() > 2, (
        "Every call replaces the same number of sources. If each copy tosses its own coin,"
        " the split is seldom exactly even."
    )


def edge_scores(draw, count, k, scale=0.1):
    """Draw scores on a grid, so that a margin halfway between its steps meets no kink."""
    return scale * draw.integers(-9, 10, count), scale * draw.integers(-9, 10, count, k)


@exercise("margin_loss")
@weight(1)
def test_margin_loss_by_hand(student, expect):
    """True edges should outscore their negatives. (The slide's sign gives 2.3 here.)"""
    loss = student.margin_loss(torch.tensor([0.8]), torch.tensor([[0.1, 0.6, 0.9]]), 0.5)
    expect(loss, equals=0.9, what="the loss")


@exercise("margin_loss")
@weight(1)
def test_each_pair_has_its_own_hinge(student, draw, expect):
    """Pairs that clear the margin cost nothing, and do not make up for one that falls short."""
    positive, negative = draw.uniform(2, low=0.7, high=0.9), draw.uniform(2, 3, low=-1, high=0)
    negative[1, 0] += 1.7
    expect(student.margin_loss(positive, negative, 0.3), what="the loss")


@exercise("margin_loss")
@weight(1)
def test_margin_loss_sums_over_all_pairs(student, draw, expect):
    """Each edge is set against its own negatives, and all the shortfalls are summed."""
    expect(student.margin_loss(*edge_scores(draw, 4, 5), 0.35), what="the loss")
    expect.unchanged()


@exercise("margin_loss")
@weight(1)
def test_margin_loss_gradient(student, draw, expect):
    """A step downhill raises true edges and lowers the negatives that are inside the margin."""
    arguments = *edge_scores(draw, 5, 4), 0.25
    found = gradients_of(student, "margin_loss", arguments)
    expect(found, what="the gradients")


def expect_chunk(expect, result):
    positive, negative = result
    rows = negative.sort().values  # any order is right
    expect({"positive": positive, "negative": rows}, what="the scores (with each row sorted)")


def chunk_gradients(work, source, relation, destination, upstream):
    """The gradient of a weighted sum of the positives and of the squared negatives."""
    chunk = {"source": source, "relation": relation, "destination": destination}
    positive, negative = work.batched_negatives(*tracked(chunk))
    total = (upstream[0] * positive + upstream[1] * negative.square().sum(dim=1)).sum()
    return gradients(total, chunk)


@exercise("batched_negatives")
@weight(1)
def test_chunk_by_hand(student, expect):
    """In a chunk of two, each edge gets one new destination and one new source."""
    source, destination = torch.eye(2), torch.tensor([[3.0, 3.0], [-1.0, 2.0]])
    expect_chunk(expect, student.batched_negatives(source, torch.tensor([1.0, 0.0]), destination))


@exercise("batched_negatives")
@weight(2)
def test_chunk_scores(student, draw, expect):
    """An edge's negatives are the rest of its row and the rest of its column."""
    chunk = draw.normal(3, 5), draw.normal(5), draw.normal(3, 5)
    expect_chunk(expect, student.batched_negatives(*chunk))


@exercise("batched_negatives")
@weight(1)
def test_chunk_gradient(student, draw, expect):
    """The gradient flows through the positives and through the negatives."""
    chunk = draw.normal(4, 3), draw.normal(3), draw.normal(4, 3)
    expect(student.run(chunk_gradients, *chunk, draw.normal(2, 4)), what="the gradients")


@exercise("filtered_ranks")
@weight(1)
def test_rank_by_hand(student, expect):
    """One rival ahead and one tied give a rank of 2.5."""
    scores = torch.tensor([[0.9, 0.8, 0.6, 0.6, 0.1]])
    known = torch.tensor([[True, False, True, False, False]])
    expect(student.filtered_ranks(scores, torch.tensor([2]), known), what="the ranks")


@exercise("filtered_ranks")
@weight(1)
def test_other_true_answers_are_ignored(student, draw, expect):
    """Known candidates never count against the target, even when all scores are negative."""
    scores = -1.0 - draw.permutation(40).view(5, 8)
    known = draw.uniform(5, 8) < 0.4
    expect(student.filtered_ranks(scores, draw.integers(0, 8, 5), known), what="the ranks")
    expect.unchanged()


@exercise("filtered_ranks")
@weight(2)
def test_ties_count_half(student, draw, expect):
    """Each tied rival adds 1/2, whether or not the target is marked as known."""
    scores, targets = draw.integers(-1, 2, 6, 9).float(), draw.integers(0, 9, 6)
    known = draw.uniform(6, 9) < 0.3
    known[range(6), targets] = torch.tensor([True, False] * 3)
    expect(student.filtered_ranks(scores, targets, known), what="the ranks")


@exercise("ranking_metrics")
@weight(1)
def test_metrics_by_hand(student, expect):
    """MRR is the mean of the reciprocals, and a rank of exactly k is a hit."""
    metrics = student.ranking_metrics(torch.tensor([1.0, 2.5, 4.0, 20.0]), 4)
    expect(metrics, what="(MRR, Hits@4)")


@exercise("ranking_metrics")
@weight(1)
def test_half_ranks_are_not_rounded(student, draw, expect):
    """At k = 10, a rank of 10 is a hit and a rank of 10.5 is not."""
    ranks = torch.cat([torch.tensor([10.0, 10.5]), draw.integers(2, 40, 5) / 2])
    expect(student.ranking_metrics(ranks, 10), what="(MRR, Hits@10)")


@exercise("tag_scores")
@weight(1)
def test_a_text_is_the_sum_of_its_words(student, draw, expect):
    """A text is the sum of its words, repeats included, and is scored by cosine."""
    tokens = torch.tensor([[1, 2, 1, 5, 1], [3, 4, 6, 2, 2]])
    scores = student.tag_scores(draw.normal(7, 4), draw.normal(3, 4), tokens)
    expect(scores, picture=compare_scores)


@exercise("tag_scores")
@weight(1)
def test_padding_is_not_a_word(student, draw, expect):
    """Padding adds nothing, wherever it stands and whatever its vector is."""
    tokens = torch.tensor([[4, 1, PAD, PAD], [PAD, 2, PAD, 5], [3, 3, 1, 2]])
    scores = student.tag_scores(draw.normal(6, 5), draw.normal(2, 5), tokens)
    expect(scores, picture=compare_scores)
    expect.unchanged()


@exercise("tag_scores")
@weight(1)
def test_tag_scores_gradient(student, draw, expect):
    """The gradient reaches the words and the tags, and not the padding."""
    tokens = torch.tensor([[1, 3, 1, PAD, PAD, PAD], [2, 4, 3, 1, 4, PAD]])
    arguments = draw.normal(5, 3), draw.normal(4, 3), tokens
    found = gradients_of(student, "tag_scores", arguments, draw.normal(2, 4))
    expect(found, what="the gradients")


def random_visits(draw, counts, pages):
    """Give each user that many visits, and choose one of them to hold out."""
    visited = torch.zeros(len(counts), pages, dtype=torch.bool)
    chosen = [draw.permutation(pages)[:count] for count in counts]
    for row, ids in zip(visited, chosen, strict=True):
        row[ids] = True
    return visited, torch.stack([ids[0] for ids in chosen])


def page_gradient(work, page_vectors, visited, held_out, upstream):
    """The gradient of a weighted sum of the finite scores."""
    scores = work.page_scores(page_vectors.requires_grad_(), visited, held_out)
    return torch.autograd.grad((scores * upstream)[scores.isfinite()].sum(), page_vectors)[0]


@exercise("page_scores")
@weight(2)
def test_the_held_out_page_is_predicted_from_the_others(student, draw, expect):
    """The held-out page leaves the bag and gets a score. Pages in the bag get -inf."""
    scores = student.page_scores(draw.normal(6, 4), *random_visits(draw, [3, 2, 4], 6))
    expect(scores, picture=compare_scores)
    expect.unchanged()
    # Page 2 is at right angles to the bag, and a cosine of zero is a score like any other.
    vectors = torch.tensor([[2.0, 0.0], [3.0, 4.0], [0.0, 5.0]])
    scores = student.page_scores(vectors, torch.tensor([[True, True, False]]), torch.tensor([1]))
    expect(scores, picture=compare_scores)


@exercise("page_scores")
@weight(1)
def test_page_scores_gradient(student, draw, expect):
    """A page gets gradient as a member of a bag and as a candidate."""
    arguments = draw.normal(5, 3), *random_visits(draw, [4, 3], 5), draw.normal(2, 5)
    expect(student.run(page_gradient, *arguments), what="the gradient of page_vectors")


def classifier_weights(draw, nodes, width, classes):
    shapes = {"table": (nodes, width), "weight": (classes, width), "bias": (classes,)}
    return draw.weights(shapes, scale=1.0)


def build_classifier(work, weights):
    embedding = torch.nn.Embedding.from_pretrained(weights["table"].clone(), freeze=False)
    classifier = work.NodeClassifier(embedding, len(weights["bias"]))
    classifier.head.load_state_dict({name: weights[name] for name in ("weight", "bias")})
    return classifier, embedding.weight


def classify(work, weights, nodes):
    """A NodeClassifier with these weights, called on these nodes."""
    classifier, table = build_classifier(work, weights)
    logits = classifier(nodes).detach()
    return {"logits": logits, "table": table.detach(), "table.requires_grad": table.requires_grad}


def classifier_gradients(work, weights, nodes, upstream):
    """A NodeClassifier with these weights, called on these nodes and differentiated."""
    classifier, table = build_classifier(work, weights)
    (classifier(nodes) * upstream).sum().backward()
    named = {"table": table, "weight": classifier.head.weight, "bias": classifier.head.bias}
    return {name: torch.zeros_like(p) if p.grad is None else p.grad for name, p in named.items()}


@exercise("NodeClassifier")
@weight(1)
def test_logits_of_unit_vectors(student, draw, expect):
    """The head reads each node's vector at unit length, and the table is left as it was."""
    found = student.run(classify, classifier_weights(draw, 6, 4, 2), torch.tensor([5, 0, 2]))
    expect(found, what="the state after the call")


@exercise("NodeClassifier")
@weight(2)
def test_only_the_head_learns(student, draw, expect):
    """The gradient reaches the head, and none reaches the table."""
    weights, nodes = classifier_weights(draw, 5, 3, 2), torch.tensor([1, 4, 1, 3])
    found = student.run(classifier_gradients, weights, nodes, draw.normal(4, 2))
    expect(found, what="the gradients")


def expect_operator(student, draw, expect, name):
    arguments = draw.normal(2, 1, 6), draw.normal(3, 6)
    expect(getattr(student, name)(*arguments))
    found = gradients_of(student, name, arguments, draw.normal(2, 3, 6))
    expect(found, what="the gradients")


@exercise("diagonal_operator")
@weight(0)
def test_diagonal_operator(student, draw, expect):
    """Each axis of the destination is stretched by the relation's own factor."""
    expect_operator(student, draw, expect, "diagonal_operator")


@exercise("complex_operator")
@weight(0)
def test_complex_product_by_hand(student, expect):
    """(i, 2) times (3 + 4i, 1 + 5i) is (-4 + 3i, 2 + 10i), stored with the real parts first."""
    expect(student.complex_operator(torch.tensor([0.0, 2, 1, 0]), torch.tensor([3.0, 1, 4, 5])))


@exercise("complex_operator")
@weight(0)
def test_complex_operator(student, draw, expect):
    """Leading axes broadcast, and the gradient reaches both arguments."""
    expect_operator(student, draw, expect, "complex_operator")
