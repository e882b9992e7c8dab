"""Right answers to the embeddings assignment, written unlike the reference."""

import math
import random

import numpy as np
import torch
import torch.nn.functional as F

from labgrade.catalogue import alternative


def cosine(a, b):
    return a @ b / (a.norm() * b.norm())


@alternative("skipgram_pairs")
def pairs_by_loops(tokens, window):
    pairs = []
    for row in tokens.tolist():
        words = [word for word in row if word != PAD]
        for i, centre in enumerate(words):
            context = words[max(0, i - window) : i] + words[i + 1 : i + 1 + window]
            pairs += [(centre, word) for word in context]
    return torch.tensor(pairs)


@alternative("skipgram_pairs")
def pairs_by_a_band_matrix(tokens, window):
    positions = torch.arange(tokens.shape[1])
    distance = (positions[:, None] - positions).abs()
    real = tokens != 0
    chosen = (distance > 0) & (distance <= window) & real[:, :, None] & real[:, None]
    row, i, j = torch.where(chosen)
    return torch.stack([tokens[row, i], tokens[row, j]]).T


@alternative("negative_sampling_loss")
def as_binary_classification(centre, context, negatives):
    logits = torch.einsum("bd,bkd->bk", centre, torch.cat([context[:, None], negatives], dim=1))
    labels = torch.zeros_like(logits)
    labels[:, 0] = 1
    return F.binary_cross_entropy_with_logits(logits, labels, reduction="sum") / len(centre)


@alternative("negative_sampling_loss")
def softplus_in_float64(centre, context, negatives):
    total = 0
    for v, u, others in zip(centre.double(), context.double(), negatives.double(), strict=True):
        total = total + F.softplus(-v @ u) + sum(F.softplus(v @ n) for n in others)
    return total / len(centre)


@alternative("negative_sampling_loss")
def with_logaddexp(centre, context, negatives):
    signed = torch.cat([-context[:, None], negatives], dim=1) @ centre[..., None]
    return torch.logaddexp(signed, torch.zeros(())).sum() / len(centre)


@alternative("nearest_neighbours")
def neighbours_by_sorting(vectors, queries, k):
    def ranked(query):
        others = [i for i in range(len(vectors)) if i != query]
        return sorted(others, key=lambda i: -cosine(vectors[query], vectors[i]))

    return torch.tensor([ranked(query)[:k] for query in queries.tolist()])


@alternative("nearest_neighbours")
def skipping_the_first(vectors, queries, k):
    similarity = F.cosine_similarity(vectors[queries, None].double(), vectors.double(), dim=-1)
    return similarity.argsort(dim=1, descending=True)[:, 1 : k + 1]


@alternative("edge_score")
def with_torchs_linear_algebra(source, relation, destination):
    source, moved = torch.broadcast_tensors(source, destination + relation)
    lengths = torch.linalg.norm(source, dim=-1) * torch.linalg.norm(moved, dim=-1)
    return torch.linalg.vecdot(source, moved) / lengths


@alternative("edge_score")
def with_einsum_and_an_epsilon(source, relation, destination):
    def dot(a, b):
        return torch.einsum("...d,...d->...", a.double(), b.double())

    moved = relation + destination
    return dot(source, moved) / ((dot(source, source) * dot(moved, moved)).sqrt() + 1e-8)


@alternative("corrupt_edges")
def with_pythons_generator(edges, num_nodes, k):
    def corrupt(source, relation, destination):
        if random.random() < 0.5:
            return source, relation, random.randrange(num_nodes)
        return random.randrange(num_nodes), relation, destination

    return torch.tensor([[corrupt(*edge) for _ in range(k)] for edge in edges.tolist()])


@alternative("corrupt_edges")
def by_scattering(edges, num_nodes, k):
    copies = edges.repeat_interleave(k, dim=0)
    columns = 2 * torch.randint(2, (len(copies), 1))
    return copies.scatter(1, columns, torch.randint_like(columns, num_nodes)).view(-1, k, 3)


@alternative("corrupt_edges")
def one_draw_at_a_time(edges, num_nodes, k):
    copies = torch.empty(len(edges), k, 3, dtype=torch.long)
    for i in range(len(edges)):
        for j in range(k):
            copies[i, j] = edges[i]
            copies[i, j, 0 if torch.rand(1) < 0.5 else 2] = torch.randint(num_nodes, ())
    return copies


@alternative("margin_loss")
def pair_by_pair(positive, negative, margin):
    total = positive.new_zeros(())
    for true, rivals in zip(positive, negative, strict=True):
        for rival in rivals:
            total = total + torch.relu(rival - true + margin)
    return total


@alternative("margin_loss")
def with_pythons_max(positive, negative, margin):
    pairs = np.ndindex(*negative.shape)
    return sum(max(0, margin - positive[i] + negative[i, j]) for i, j in pairs)


@alternative("margin_loss")
def with_torchs_ranking_loss(positive, negative, margin):
    first, second = positive[:, None].expand_as(negative).double(), negative.double()
    return F.margin_ranking_loss(first, second, torch.ones_like(second), margin, reduction="sum")


@alternative("batched_negatives")
def interleaved_by_loops(source, relation, destination):
    def f(i, j):
        return cosine(source[i], relation + destination[j])

    edges = range(len(source))
    rows = [[x for j in edges if j != i for x in (f(j, i), f(i, j))] for i in edges]
    return torch.stack([f(i, i) for i in edges]), torch.stack([torch.stack(row) for row in rows])


@alternative("batched_negatives")
def by_broadcasting_in_float64(source, relation, destination):
    grid = edge_score(source.double()[:, None], relation.double(), destination.double())
    rows = [[x[i, :i], x[i, i + 1 :]] for i in range(len(grid)) for x in (grid, grid.T)]
    return grid.diag(), torch.cat([part for row in rows for part in row]).view(len(grid), -1)


@alternative("batched_negatives")
def by_rolling_the_chunk(source, relation, destination):
    shifts = range(1, len(source))
    negative = [edge_score(source.roll(n, 0), relation, destination) for n in shifts]
    negative += [edge_score(source, relation, destination.roll(n, 0)) for n in shifts]
    return edge_score(source, relation, destination), torch.stack(negative, dim=1)


@alternative("filtered_ranks")
def mean_position_in_a_sorted_list(scores, targets, known):
    ranks = []
    for row, target, true in zip(scores.tolist(), targets.tolist(), known.tolist(), strict=True):
        kept = sorted((x for i, x in enumerate(row) if i == target or not true[i]), reverse=True)
        ranks.append(np.mean([place for place, x in enumerate(kept, 1) if x == row[target]]))
    return torch.tensor(ranks)


@alternative("filtered_ranks")
def between_the_best_and_the_worst_case(scores, targets, known):
    rows = torch.arange(len(scores))
    own = scores[rows, targets]
    masked = scores.masked_fill(known, -math.inf)
    masked[rows, targets] = own
    return ((masked > own[:, None]).sum(1) + 1 + (masked >= own[:, None]).sum(1)) / 2


@alternative("ranking_metrics")
def in_plain_python(ranks, k):
    values = ranks.tolist()
    return sum(1 / r for r in values) / len(values), sum(r <= k for r in values) / len(values)


@alternative("ranking_metrics")
def in_numpy(ranks, k):
    values = ranks.double().numpy()
    return np.reciprocal(values).mean(), 1 - np.mean(values > k)


@alternative("tag_scores")
def text_by_text(word_vectors, tag_vectors, tokens):
    texts = [word_vectors[row[row != PAD]].mean(dim=0) for row in tokens]
    return torch.stack([torch.stack([cosine(text, tag) for tag in tag_vectors]) for text in texts])


@alternative("tag_scores")
def with_an_embedding_bag(word_vectors, tag_vectors, tokens):
    texts = F.embedding_bag(tokens, word_vectors.double(), mode="sum", padding_idx=PAD)
    return F.cosine_similarity(texts[:, None], tag_vectors.double()[None], dim=2)


@alternative("page_scores")
def user_by_user(page_vectors, visited, held_out):
    scores = torch.full(visited.shape, -math.inf)
    for user, hidden in enumerate(held_out.tolist()):
        bag = set(visited[user].nonzero()[:, 0].tolist()) - {hidden}
        total = sum(page_vectors[page] for page in bag)
        for page in set(range(len(page_vectors))) - bag:
            scores[user, page] = cosine(total, page_vectors[page])
    return scores


@alternative("page_scores")
def by_subtracting_the_held_out_page(page_vectors, visited, held_out):
    users = torch.einsum("up,pd->ud", visited.float(), page_vectors) - page_vectors[held_out]
    in_bag = visited ^ F.one_hot(held_out, len(page_vectors)).bool()
    cosines = F.cosine_similarity(users[:, None], page_vectors, dim=-1)
    return cosines + torch.where(in_bag, -math.inf, 0.0)


@alternative("NodeClassifier")
class WithNoGrad:
    def forward(self, nodes):
        with torch.no_grad():
            vectors = self.embedding(nodes)
            vectors /= vectors.norm(dim=-1, keepdim=True)
        return self.head(vectors)


@alternative("NodeClassifier")
class FromTheWholeTable:
    def forward(self, nodes):
        table = self.embedding.weight.data
        unit = table * table.square().sum(dim=1, keepdim=True).rsqrt()
        return unit[nodes] @ self.head.weight.T + self.head.bias


@alternative("NodeClassifier")
class FrozenForOneLookup:
    def forward(self, nodes):
        vectors = self.embedding.requires_grad_(False)(nodes)
        self.embedding.requires_grad_(True)
        return self.head(F.normalize(vectors))


@alternative("complex_operator")
def with_complex_tensors(relation, destination):
    product = torch.complex(*relation.chunk(2, -1)) * torch.complex(*destination.chunk(2, -1))
    return torch.cat([product.real, product.imag], dim=-1)


@alternative("diagonal_operator")
def as_an_einsum(relation, destination):
    return torch.einsum("...d,...d->...d", relation, destination)


@alternative("diagonal_operator")
def as_a_matrix(relation, destination):
    return (torch.diag_embed(relation) @ destination[..., None])[..., 0]


@alternative("complex_operator")
def by_a_quarter_turn(relation, destination):
    half = relation.shape[-1] // 2
    real, imaginary = relation[..., :half], relation[..., half:]
    turned = torch.cat([-destination[..., half:], destination[..., :half]], dim=-1)
    return torch.cat([real, real], -1) * destination + torch.cat([imaginary] * 2, -1) * turned
