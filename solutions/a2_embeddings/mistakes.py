"""Plausible wrong answers to the embeddings assignment, each with a hint."""

from labgrade.catalogue import Mistake

_BACKWARDS = "        found.append(torch.stack([right, left], dim=1))\n"
_FORWARDS = "        found.append(torch.stack([left, right], dim=1))\n"
_PAIRS = "pairs = torch.cat(found)"
_ONE_SIDED = "Your window looks one way only. A word's context lies on both sides of it."

SKIPGRAM_PAIRS = [
    Mistake(
        "skipgram_pairs",
        "Each centre is paired with its own position. The context starts one step away.",
        {"found = []": "found = [tokens.reshape(-1, 1).repeat(1, 2)]"},
    ),
    Mistake("skipgram_pairs", _ONE_SIDED, {_BACKWARDS: ""}),
    Mistake("skipgram_pairs", _ONE_SIDED, {_FORWARDS: ""}),
    Mistake(
        "skipgram_pairs",
        "Your window stops one short: a word exactly `window` away is context too.",
        {"window + 1": "window", "found = []": "found = [tokens.new_zeros(0, 2)]"},
    ),
    Mistake(
        "skipgram_pairs", "Your window reaches one position too far.", {"window + 1": "window + 2"}
    ),
    Mistake(
        "skipgram_pairs",
        "Your window reaches one position less to the right than to the left.",
        {_FORWARDS: "        if distance < window:\n    " + _FORWARDS},
    ),
    Mistake(
        "skipgram_pairs",
        "Padding is being paired as if it were a word.",
        {"[(pairs != PAD).all(dim=1)]": ""},
    ),
    Mistake(
        "skipgram_pairs",
        "Padding is never your centre, but it still turns up as context.",
        {"(pairs != PAD).all(dim=1)": "pairs[:, 0] != PAD"},
    ),
    Mistake(
        "skipgram_pairs",
        "Pairs of a word and padding get through. Check both ids of each pair.",
        {".all(dim=1)": ".any(dim=1)"},
    ),
    Mistake(
        "skipgram_pairs",
        "Your pairs run from the end of one sentence into the next.",
        {"found = []": "found, tokens = [], tokens.reshape(1, -1)"},
    ),
    Mistake(
        "skipgram_pairs",
        "Your window wraps round, joining the two ends of a sentence.",
        {"tokens[:, :-distance]": "tokens.roll(distance, 1)", "tokens[:, distance:]": "tokens"},
    ),
    Mistake(
        "skipgram_pairs",
        "Repeated pairs have been merged. How often a pair occurs is what the model learns from.",
        {_PAIRS: _PAIRS + ".unique(dim=0)"},
    ),
    Mistake(
        "skipgram_pairs",
        "You skip a context that is the same word as the centre. Compare positions, not words.",
        {".all(dim=1)": ".all(dim=1) & (pairs[:, 0] != pairs[:, 1])"},
    ),
]

_UNSTABLE = (
    "A sigmoid rounds to zero, or an exponential overflows, before you take its logarithm."
    " Do both in one stable step."
)
_KINK = (
    "Your loss is right, but its gradient is wrong where a dot product is exactly zero, as all are"
    " when training starts. The pieces of your formula have a kink there, and the loss has none."
)

NEGATIVE_SAMPLING_LOSS = [
    Mistake(
        "negative_sampling_loss",
        "Your negatives are pulled towards the centre, as if they were real. Check their sign.",
        {"(-fake)": "(fake)"},
    ),
    Mistake(
        "negative_sampling_loss",
        "For the negatives, the minus sign belongs inside the sigmoid, not outside the logarithm.",
        {"- F.logsigmoid(-fake)": "+ F.logsigmoid(fake)"},
    ),
    Mistake(
        "negative_sampling_loss",
        "This is the log-likelihood, which we maximise. A loss is its negative.",
        {"losses.mean()": "-losses.mean()"},
    ),
    Mistake(
        "negative_sampling_loss",
        _UNSTABLE,
        {
            "F.logsigmoid(real)": "real.sigmoid().log()",
            "F.logsigmoid(-fake)": "(-fake).sigmoid().log()",
        },
    ),
    *(
        Mistake(
            "negative_sampling_loss",
            "A small constant inside the logarithm hides the infinity, but it caps the loss."
            " Take the sigmoid and its logarithm in one stable step.",
            {
                "F.logsigmoid(real)": f"(real.sigmoid() + {tiny}).log()",
                "F.logsigmoid(-fake)": f"((-fake).sigmoid() + {tiny}).log()",
            },
        )
        for tiny in (1e-7, 1e-8, 1e-9, 1e-10, 1e-12)
    ),
    Mistake(
        "negative_sampling_loss",
        "You average over a pair's negatives, where the formula sums.",
        {"(-fake).sum(dim=1)": "(-fake).mean(dim=1)"},
    ),
    Mistake(
        "negative_sampling_loss",
        "You sum over the batch, where the docstring averages.",
        {"losses.mean()": "losses.sum()"},
    ),
    Mistake(
        "negative_sampling_loss",
        "The negatives' dot products are added up before the sigmoid. Each needs its own.",
        {"F.logsigmoid(-fake).sum(dim=1)": "F.logsigmoid(-fake.sum(dim=1))"},
    ),
    Mistake(
        "negative_sampling_loss",
        "The negatives are compared with the context. They should be compared with the centre.",
        {"centre[:, None]": "context[:, None]"},
    ),
    Mistake(
        "negative_sampling_loss",
        "The real pair's term is counted once for every negative. It counts once.",
        {"-F.logsigmoid(real)": "-fake.shape[1] * F.logsigmoid(real)"},
    ),
    Mistake(
        "negative_sampling_loss",
        _UNSTABLE,
        {
            "F.logsigmoid(real)": "real.double().sigmoid().log()",
            "F.logsigmoid(-fake)": "(-fake).double().sigmoid().log()",
        },
    ),
    Mistake(
        "negative_sampling_loss",
        "Clamping the dot products caps the loss, and the worst pairs get no gradient.",
        {"(real)": "(real.clamp(-500, 500))", "(-fake)": "(-fake.clamp(-500, 500))"},
    ),
    *(
        Mistake(
            "negative_sampling_loss",
            _KINK,
            {
                "F.logsigmoid(real)": f"(-(-real).{hinge} - (-real.abs()).exp().log1p())",
                "F.logsigmoid(-fake)": f"(-fake.{hinge} - (-fake.abs()).exp().log1p())",
            },
        )
        for hinge in ("relu()", "clamp(min=0)")
    ),
]

_EXCLUDE = "similarity.scatter(1, queries[:, None], -torch.inf)"

NEAREST_NEIGHBOURS = [
    Mistake(
        "nearest_neighbours",
        "Each query comes back as its own nearest neighbour.",
        {_EXCLUDE: "similarity"},
    ),
    Mistake(
        "nearest_neighbours",
        "This is the order of the dot products, which favours long vectors.",
        {"F.normalize(vectors, dim=1)": "vectors"},
    ),
    Mistake(
        "nearest_neighbours",
        "You normalise the table's columns. It is each row that should have unit length.",
        {"vectors, dim=1": "vectors, dim=0"},
    ),
    Mistake(
        "nearest_neighbours",
        "A similarity of zero does not rule the query out, since cosines can be negative.",
        {"-torch.inf": "0.0"},
    ),
    Mistake(
        "nearest_neighbours",
        "You rule out the diagonal, but query number i need not be row i of the table.",
        {_EXCLUDE: "similarity.fill_diagonal_(-torch.inf)"},
    ),
    Mistake(
        "nearest_neighbours",
        "Every query is ruled out for all the others. One query may be another's neighbour.",
        {_EXCLUDE: "similarity.index_fill(1, queries, -torch.inf)"},
    ),
    Mistake(
        "nearest_neighbours",
        "These are the right neighbours, but the nearest should come first.",
        {".indices": ".indices.flip(1)"},
    ),
    Mistake(
        "nearest_neighbours",
        "These are the farthest rows. A higher cosine means nearer.",
        {"-torch.inf": "torch.inf", "topk(k, dim=1)": "topk(k, dim=1, largest=False)"},
    ),
    Mistake(
        "nearest_neighbours",
        "This is the order of Euclidean distance, which depends on length as well as direction.",
        {"unit[queries] @ unit.T": "-torch.cdist(vectors[queries], vectors)"},
    ),
    Mistake(
        "nearest_neighbours",
        "You normalise the caller's table in place.",
        {"F.normalize(vectors, dim=1)": "vectors.div_(vectors.norm(dim=1, keepdim=True))"},
    ),
    Mistake(
        "nearest_neighbours",
        "A similarity of -1 does not rule the query out: it ties with a row that is opposite.",
        {"-torch.inf": "-1.0"},
    ),
    Mistake(
        "nearest_neighbours",
        "You rule out every row whose cosine is near 1. Only the query's own row should go.",
        {_EXCLUDE: "similarity.masked_fill(similarity > 0.999, -torch.inf)"},
    ),
    Mistake(
        "nearest_neighbours",
        "The constant that you add to the lengths is large enough to penalise short vectors.",
        {"F.normalize(vectors, dim=1)": "vectors / (vectors.norm(dim=1, keepdim=True) + 1e-3)"},
    ),
]

_MOVED = "moved = relation + destination"
_UNIT_SOURCE, _UNIT_MOVED = "F.normalize(source, dim=-1)", "F.normalize(moved, dim=-1)"
_WRONG_END = "The relation is added to the source. In this model it moves the destination."
_DOT_PRODUCT = "These are dot products. A cosine does not depend on the vectors' lengths."
_TOO_EARLY = "You normalise the destination before adding the relation. It is the sum that counts."

EDGE_SCORE = [
    Mistake("edge_score", _WRONG_END, {_MOVED: "source, moved = source + relation, destination"}),
    Mistake("edge_score", _DOT_PRODUCT, {_UNIT_SOURCE: "source", _UNIT_MOVED: "moved"}),
    Mistake(
        "edge_score", _TOO_EARLY, {_UNIT_MOVED: "(relation + F.normalize(destination, dim=-1))"}
    ),
    Mistake(
        "edge_score",
        "You normalise the relation and the destination separately. Add them first.",
        {_UNIT_MOVED: "(F.normalize(relation, dim=-1) + F.normalize(destination, dim=-1))"},
    ),
    Mistake(
        "edge_score",
        "You divide by the length of the destination, not of the moved destination.",
        {_UNIT_MOVED: "moved / destination.norm(dim=-1, keepdim=True)"},
    ),
    Mistake(
        "edge_score", "The relation plays no part in your score.", {_MOVED: "moved = destination"}
    ),
    Mistake(
        "edge_score",
        "You divide by the length of the whole batch. Each vector has its own length.",
        {_UNIT_SOURCE: "source / source.norm()", _UNIT_MOVED: "moved / moved.norm()"},
    ),
    Mistake(
        "edge_score",
        "You take the features to be axis 1. They are the last axis, however many come before.",
        {
            _UNIT_SOURCE: "F.normalize(source)",
            _UNIT_MOVED: "F.normalize(moved)",
        },
    ),
]

_AT_SOURCE = "torch.rand(shape, device=edges.device) < 0.5"
_NODES = "torch.randint(num_nodes, shape, device=edges.device)"

CORRUPT_EDGES = [
    Mistake(
        "corrupt_edges",
        "Both ends are replaced at once. A corrupted edge keeps one.",
        {"< 0.5": "< 1", "~at_": "at_"},
    ),
    Mistake(
        "corrupt_edges",
        "Only destinations are ever replaced. Half should be sources.",
        {"< 0.5": "< 0"},
    ),
    Mistake(
        "corrupt_edges",
        "Only sources are ever replaced. Half should be destinations.",
        {"< 0.5": "< 1"},
    ),
    Mistake(
        "corrupt_edges",
        "Half of your copies have a new relation. The ends are the first and the last column.",
        {"copies[..., 2] =": "copies[..., 1] =", "nodes, copies[..., 2]": "nodes, copies[..., 1]"},
    ),
    Mistake(
        "corrupt_edges",
        "Each end tosses its own coin, so some copies lose both ends and some neither.",
        {"~at_source": _AT_SOURCE},
    ),
    Mistake(
        "corrupt_edges",
        "One coin decides both ends in the same way: a copy loses both or neither.",
        {"~at_source": "at_source"},
    ),
    Mistake(
        "corrupt_edges",
        "All the copies of an edge replace the same end. Each copy tosses its own coin.",
        {"torch.rand(shape,": "torch.rand((len(edges), 1),"},
    ),
    Mistake(
        "corrupt_edges",
        "All the copies of an edge get the same new node. Each copy draws its own.",
        {"num_nodes, shape,": "num_nodes, (len(edges), 1),"},
    ),
    Mistake(
        "corrupt_edges",
        "All the edges share one set of new nodes. Each copy of each edge draws its own.",
        {"num_nodes, shape,": "num_nodes, (1, k),"},
    ),
    Mistake(
        "corrupt_edges",
        "The end that you replace follows a fixed pattern. It should be a coin toss.",
        {_AT_SOURCE: "torch.arange(k) < k // 2"},
    ),
    Mistake(
        "corrupt_edges",
        "The last node is never drawn. torch's upper bound is already exclusive.",
        {"randint(num_nodes,": "randint(num_nodes - 1,"},
    ),
    Mistake(
        "corrupt_edges",
        "Node 0 is never drawn. A graph has no padding, so it is a node like any other.",
        {"randint(num_nodes,": "randint(1, num_nodes,"},
    ),
    Mistake(
        "corrupt_edges",
        "You never draw the node that is being replaced. The docstring asks you to allow it.",
        {
            _NODES: "torch.randint(1, num_nodes, shape)",
            "nodes, copies[..., 0]": "(copies[..., 0] + nodes) % num_nodes, copies[..., 0]",
            "nodes, copies[..., 2]": "(copies[..., 2] + nodes) % num_nodes, copies[..., 2]",
        },
    ),
    Mistake(
        "corrupt_edges",
        "The copies are grouped under the wrong edges: result[i] should come from edges[i].",
        {"edges[:, None].repeat(1, k, 1)": "edges.repeat(k, 1).view(-1, k, 3)"},
    ),
    Mistake(
        "corrupt_edges",
        "Exactly half of your copies get a new source. Each copy tosses its own coin.",
        {_AT_SOURCE: "torch.randperm(len(edges) * k).view(shape) % 2 == 0"},
    ),
    Mistake(
        "corrupt_edges",
        "With k = 1 your copies share memory with `edges`, so you overwrite the true edges.",
        {".repeat(1, k, 1)": ".expand(-1, k, -1).contiguous()"},
    ),
]

_SHORTFALL = "margin - positive[:, None] + negative"
_SLIDE = {_SHORTFALL: "positive[:, None] - negative + margin"}
_SLIDES_SIGN = (
    "This is the formula on the lecture's slide, whose sign is the wrong way round: it pushes true"
    " edges below false ones. The loss should fall as a true edge's score rises."
)
_AND_A_MEAN = " You also take a mean where the loss is a sum."

MARGIN_LOSS = [
    Mistake("margin_loss", _SLIDES_SIGN, _SLIDE),
    Mistake("margin_loss", _SLIDES_SIGN + _AND_A_MEAN, _SLIDE | {".sum()": ".mean()"}),
    Mistake("margin_loss", _SLIDES_SIGN + _AND_A_MEAN, _SLIDE | {".sum()": ".sum(dim=1).mean()"}),
    Mistake("margin_loss", _SLIDES_SIGN + _AND_A_MEAN, _SLIDE | {".sum()": ".mean(dim=1).sum()"}),
    Mistake(
        "margin_loss",
        "This is the mean over the pairs. The loss is their sum.",
        {".sum()": ".mean()"},
    ),
    Mistake(
        "margin_loss",
        "You average over the edges. The loss sums over them too.",
        {".sum()": ".sum(dim=1).mean()"},
    ),
    Mistake(
        "margin_loss",
        "You average over each edge's negatives. The loss sums over them too.",
        {".sum()": ".mean(dim=1).sum()"},
    ),
    Mistake(
        "margin_loss",
        "There is no hinge, so a pair that clears the margin earns a reward. It should cost zero.",
        {".clamp(min=0)": ""},
    ),
    Mistake(
        "margin_loss",
        "The hinge comes after the sum, so easy pairs cancel hard ones. Each pair has its own.",
        {".clamp(min=0).sum()": ".sum().clamp(min=0)"},
    ),
    Mistake(
        "margin_loss",
        "The hinge comes after summing an edge's negatives. Each pair has its own.",
        {".clamp(min=0).sum()": ".sum(dim=1).clamp(min=0).sum()"},
    ),
    Mistake(
        "margin_loss",
        "Your margin forgives a negative for winning narrowly. It should demand a clear lead.",
        {"margin - positive": "-margin - positive"},
    ),
    Mistake(
        "margin_loss",
        "Only each edge's hardest negative counts. All of them should.",
        {".sum()": ".amax(dim=1).sum()"},
    ),
    Mistake(
        "margin_loss",
        "Each edge is set against the negatives of every edge. Row i belongs to edge i alone.",
        {"positive[:, None]": "positive[:, None, None]"},
    ),
    Mistake(
        "margin_loss",
        "The positives are lined up with the columns of `negative`. They belong to its rows.",
        {"positive[:, None]": "positive"},
    ),
]

_CHUNK = "F.normalize(source, dim=1) @ F.normalize(relation + destination, dim=1).T"
_OTHERS = "~torch.eye(size, dtype=torch.bool, device=source.device)"
_BOTH = "[new_destination, new_source]"

BATCHED_NEGATIVES = [
    Mistake(
        "batched_negatives",
        "Each edge's own score is among its negatives. Leave the diagonal out.",
        {_OTHERS: "torch.ones(size, size, dtype=torch.bool)"},
    ),
    Mistake(
        "batched_negatives",
        "A zero on the diagonal still counts as a negative. Those entries have to be removed.",
        {_BOTH: "[scores * others, scores.T * others]"},
    ),
    Mistake(
        "batched_negatives",
        "Only one end is ever replaced. An edge's negatives come from its row and its column.",
        {_BOTH: "[new_destination]"},
    ),
    Mistake(
        "batched_negatives",
        "Each edge gets its row twice. The edges with a new source are in its column.",
        {"scores.T[others]": "scores[others]"},
    ),
    Mistake(
        "batched_negatives",
        "The new sources go to the wrong edges. A boolean mask reads its entries row by row, and"
        " reshaping them afterwards does not give the columns.",
        {"scores.T[others].view(size, -1)": "scores[others].view(-1, size).T"},
    ),
    Mistake(
        "batched_negatives",
        _WRONG_END,
        {_CHUNK: "F.normalize(source + relation) @ F.normalize(destination).T"},
    ),
    Mistake("batched_negatives", _DOT_PRODUCT, {_CHUNK: "source @ (relation + destination).T"}),
    Mistake(
        "batched_negatives",
        "The negatives carry no gradient, so nothing would ever be pushed apart.",
        {f"{_BOTH}, dim=1)": f"{_BOTH}, dim=1).detach()"},
    ),
]

_RIVALS = "~known.scatter(1, targets[:, None], True)"

FILTERED_RANKS = [
    Mistake(
        "filtered_ranks", "Your ranks start from 0. The best rank is 1.", {"1 + ahead": "ahead"}
    ),
    Mistake(
        "filtered_ranks",
        "The target wins all its ties, so a constant model would look perfect.",
        {"tied / 2": "tied * 0.0"},
    ),
    Mistake(
        "filtered_ranks",
        "The target loses all its ties. Each should add one half.",
        {"tied / 2": "tied * 1.0"},
    ),
    Mistake(
        "filtered_ranks",
        "Half ranks are rounded down. Keep the halves.",
        {"tied / 2": "(tied // 2).float()"},
    ),
    Mistake(
        "filtered_ranks",
        "These are the raw ranks: other true answers still count against the target.",
        {_RIVALS: "~torch.zeros_like(known).scatter(1, targets[:, None], True)"},
    ),
    Mistake(
        "filtered_ranks",
        "The target is filtered out with the other true answers, before you read its score.",
        {"scores.gather(": "scores.masked_fill(known, -torch.inf).gather("},
    ),
    Mistake(
        "filtered_ranks",
        "A target that is not marked as known ties with itself.",
        {_RIVALS: "~known"},
    ),
    Mistake(
        "filtered_ranks",
        "The target always ties with itself. It is not its own rival.",
        {"targets[:, None], True": "targets[:, None], False"},
    ),
    Mistake(
        "filtered_ranks",
        "You take the target off the count of ties even when the filter has already removed it.",
        {_RIVALS: "~known", "tied / 2": "(tied - 1) / 2"},
    ),
    Mistake(
        "filtered_ranks",
        "You count the rivals that score lower. A higher score is better.",
        {"scores >": "scores <"},
    ),
    Mistake(
        "filtered_ranks",
        "Known answers are given a score of zero, which still beats a negative target.",
        {
            f"rivals = {_RIVALS}": "scores = scores * ~known\n"
            "    rivals = torch.ones_like(known).scatter(1, targets[:, None], False)"
        },
    ),
    Mistake(
        "filtered_ranks",
        "Known answers are filtered from those ahead, but not from the ties.",
        {"((scores == target_scores) & rivals).sum(dim=1)": "(scores == target_scores).sum(1) - 1"},
    ),
    Mistake(
        "filtered_ranks",
        "You write into the caller's `known`.",
        {"known.scatter(": "known.scatter_("},
    ),
    *(
        Mistake(
            "filtered_ranks",
            "Known answers are given a low score, but the target's own may be as low.",
            {
                f"rivals = {_RIVALS}": f"scores = scores.masked_fill(known, {low})\n"
                "    rivals = torch.ones_like(known).scatter(1, targets[:, None], False)"
            },
        )
        for low in ("-1e9", "torch.finfo(scores.dtype).min")
    ),
    Mistake(
        "filtered_ranks",
        "Rounding the scores to float32 makes close ones tie. Compare them as they are.",
        {"target_scores = ": "scores = scores.float()\n    target_scores = "},
    ),
]

RANKING_METRICS = [
    Mistake(
        "ranking_metrics",
        "This is the reciprocal of the mean rank. Take the reciprocals first.",
        {"(1 / ranks).mean()": "1 / ranks.mean()"},
    ),
    Mistake("ranking_metrics", "A rank of exactly k is a hit too.", {"ranks <= k": "ranks < k"}),
    Mistake(
        "ranking_metrics",
        "Hits@k is a share of the questions, not a count.",
        {".float().mean()": ".float().sum()"},
    ),
    Mistake(
        "ranking_metrics",
        "Hits@k is a share between 0 and 1, not a percentage.",
        {"hits.item()": "100 * hits.item()"},
    ),
    Mistake(
        "ranking_metrics",
        "The ranks already start from 1. Do not add another.",
        {"1 / ranks": "1 / (ranks + 1)"},
    ),
    Mistake(
        "ranking_metrics",
        "You round the ranks down. Keep their halves.",
        {"mrr = ": "ranks = ranks.floor()\n    mrr = "},
    ),
    Mistake(
        "ranking_metrics",
        "MRR comes first, then Hits@k.",
        {"mrr.item(), hits.item()": "hits.item(), mrr.item()"},
    ),
]

_TEXTS = "F.normalize(texts, dim=1)"

TAG_SCORES = [
    Mistake(
        "tag_scores",
        "The padding's vector is added to the text like a word's.",
        {" * is_word[..., None]": ""},
    ),
    Mistake(
        "tag_scores",
        "The padding's vector gets no gradient, but it is still added to the text. `padding_idx`"
        " does not make an existing row zero.",
        {"word_vectors[tokens] * is_word[..., None]": "F.embedding(tokens, word_vectors, PAD)"},
    ),
    Mistake(
        "tag_scores",
        "You stop at the first PAD, but words may follow it.",
        {"tokens != PAD": "(tokens != PAD).cumprod(dim=1)"},
    ),
    Mistake(
        "tag_scores",
        _DOT_PRODUCT,
        {_TEXTS: "texts", "F.normalize(tag_vectors, dim=1)": "tag_vectors"},
    ),
    Mistake(
        "tag_scores",
        "The texts have unit length but the tags do not. A cosine divides by both lengths.",
        {"F.normalize(tag_vectors, dim=1)": "tag_vectors"},
    ),
    Mistake(
        "tag_scores",
        "Each word is scaled to unit length before the sum. Only the sum should be.",
        {"words.sum(dim=1)": "F.normalize(words, dim=2).sum(dim=1)"},
    ),
    Mistake(
        "tag_scores",
        "A repeated word counts only once. It should count each time that it occurs.",
        {
            "words.sum(dim=1)": "torch.zeros(len(tokens), len(word_vectors))"
            ".scatter(1, tokens, is_word.float()) @ word_vectors"
        },
    ),
]

_BAG = "bag.to(page_vectors.dtype)"

PAGE_SCORES = [
    Mistake(
        "page_scores",
        "The held-out page is still in the user's sum, so the model can see the answer.",
        {_BAG: "visited.float()"},
    ),
    Mistake(
        "page_scores",
        "Nothing is held out: that page should leave the bag, and get a score like any other.",
        {"visited.scatter(1, held_out[:, None], False)": "visited"},
    ),
    Mistake(
        "page_scores",
        "Pages in the bag keep their scores, so you would recommend what the user already knows.",
        {".masked_fill(bag, -torch.inf)": ""},
    ),
    Mistake(
        "page_scores",
        "The held-out page scores -inf with the other visits, so it could never be found.",
        {"masked_fill(bag,": "masked_fill(visited,"},
    ),
    Mistake(
        "page_scores",
        "Pages in the bag score zero, which still beats every negative cosine.",
        {"-torch.inf": "0.0"},
    ),
    Mistake(
        "page_scores",
        "Pages in the bag get a very low score. The docstring asks for exactly -inf.",
        {"-torch.inf": "-1e9"},
    ),
    Mistake(
        "page_scores",
        "Each user loses the held-out pages of all the users. Each should lose only their own.",
        {"scatter(1, held_out[:, None], False)": "index_fill(1, held_out, False)"},
    ),
    Mistake(
        "page_scores",
        "Each page is scaled to unit length before the sum. Only the sum should be.",
        {"@ page_vectors": "@ F.normalize(page_vectors)"},
    ),
    Mistake(
        "page_scores",
        _DOT_PRODUCT,
        {"F.normalize(users, dim=1) @ F.normalize(page_vectors, dim=1)": "users @ page_vectors"},
    ),
    Mistake(
        "page_scores",
        "You erase the held-out visit from the caller's matrix. Work on a copy.",
        {"visited.scatter(": "visited.scatter_("},
    ),
    Mistake(
        "page_scores",
        "A page whose cosine is exactly zero scores -inf too. Only the bag's pages should.",
        {"masked_fill(bag,": "masked_fill(scores * ~bag == 0,"},
    ),
]

_UNIT_FEATURES = "F.normalize(features, dim=1)"

NODE_CLASSIFIER = [
    Mistake(
        "NodeClassifier",
        "The gradient reaches the table, so this task would rewrite it.",
        {".detach()": ""},
    ),
    Mistake(
        "NodeClassifier",
        "You switch off the table's gradients for its owner too. Cut only your own path to it.",
        {"self.embedding(nodes).detach()": "self.embedding.requires_grad_(False)(nodes)"},
    ),
    Mistake(
        "NodeClassifier",
        "The vectors reach the head without being scaled.",
        {_UNIT_FEATURES: "features"},
    ),
    Mistake(
        "NodeClassifier",
        "You normalise across the batch. It is each node's vector that should have unit length.",
        {"dim=1": "dim=0"},
    ),
    Mistake(
        "NodeClassifier",
        "You normalise the logits. It is the head's input that should have unit length.",
        {f"self.head({_UNIT_FEATURES})": "F.normalize(self.head(features))"},
    ),
    Mistake(
        "NodeClassifier",
        "These are probabilities. Return the logits, since the loss applies its own softmax.",
        {"dim=1))": "dim=1)).softmax(dim=1)"},
    ),
    Mistake(
        "NodeClassifier",
        "The gradient is cut after the head, so the head cannot learn either.",
        {"dim=1))": "dim=1)).detach()"},
    ),
    Mistake(
        "NodeClassifier",
        "You erase the gradient that the table's owner has collected.",
        {"features = ": "self.embedding.zero_grad()\n        features = "},
    ),
    Mistake(
        "NodeClassifier",
        "You swap the table for a frozen one, so its owner can no longer train it.",
        {
            "features = ": "self.embedding.weight = "
            "nn.Parameter(self.embedding.weight.data, False)\n        features = "
        },
    ),
]

DIAGONAL_OPERATOR = [
    Mistake(
        "diagonal_operator",
        "This moves the destination. A diagonal matrix stretches it.",
        {" * ": " + "},
    ),
    Mistake(
        "diagonal_operator",
        "You sum over the axes, which gives a dot product. The result should stay a vector.",
        {"relation * destination": "(relation * destination).sum(dim=-1)"},
    ),
]

COMPLEX_OPERATOR = [
    Mistake(
        "complex_operator",
        "This is the product with the relation's conjugate.",
        {"- b * d": "+ b * d", "+ b * c": "- b * c"},
    ),
    Mistake(
        "complex_operator",
        "This is the product with the destination's conjugate.",
        {"- b * d": "+ b * d", "a * d + b * c": "b * c - a * d"},
    ),
    Mistake(
        "complex_operator",
        "Check the sign in the real part: i times i is -1.",
        {"- b * d": "+ b * d"},
    ),
    Mistake(
        "complex_operator",
        "Your result alternates real and imaginary parts. All the real parts should come first.",
        {"torch.cat(": "torch.stack(", "b * c], dim=-1)": "b * c], dim=-1).flatten(-2)"},
    ),
]

MISTAKES = [
    *SKIPGRAM_PAIRS,
    *NEGATIVE_SAMPLING_LOSS,
    *NEAREST_NEIGHBOURS,
    *EDGE_SCORE,
    *CORRUPT_EDGES,
    *MARGIN_LOSS,
    *BATCHED_NEGATIVES,
    *FILTERED_RANKS,
    *RANKING_METRICS,
    *TAG_SCORES,
    *PAGE_SCORES,
    *NODE_CLASSIFIER,
    *DIAGONAL_OPERATOR,
    *COMPLEX_OPERATOR,
]

EQUIVALENT_MUTANTS = {
    "negative_sampling_loss: real = (centre * context).sum(dim=1)": "Axis 1 is the last of two.",
    "corrupt_edges: at_source = torch.rand(shape, device=edges.device) >= 0.5": "The coin is fair.",
    "tag_scores: texts = words.mean(dim=1)": "A cosine does not depend on the text's length.",
}
