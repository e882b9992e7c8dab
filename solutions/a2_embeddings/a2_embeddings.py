# %% [markdown]
# # Assignment 2: embeddings
#
# A word, a city and a web page have nothing that a network can multiply. An **embedding** gives each
# one a vector, and one idea is enough to learn those vectors:
#
# > Train so that things which are connected lie closer together than things which are not.
#
# You will use that idea four times, changing only what "connected" means.
#
# | Part | Connected means | You build | Exercises |
# | --- | --- | --- | --- |
# | word2vec | two words stand near each other | a map of English, from a dictionary | 1 to 3 |
# | PyTorch-BigGraph | a fact links two things | a model that guesses missing facts | 4 to 9 |
# | TagSpace | a text has a tag | a topic tagger | 10 |
# | PageSpace | a user visited a page | a recommender | 11 |
#
# Exercise 12 then spends the vectors on a task that they were never trained for.
#
# **How to work.** Fill in a function, run its cell, then run the `check` cell below it. The docstring
# is the contract: hidden tests use other inputs, but ask nothing that it does not state. You may use
# any torch function that the docstring does not ban.
# Loops pass the tests, but the experiments call your code thousands of times,
# and their stated times assume tensor operations. Create new tensors on the device of your inputs.
#
# The exercises are worth {{ total }} points, and staff mark the three written questions. Until its exercises
# pass, an experiment shows the reference solution's plot, so you can always go on. Allow about six hours,
# of which your computer needs about two minutes.

# %% tags=["setup"]
from labgrade import checker

check = checker("a2_embeddings")

# %%
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit import embedding_data as datasets
from labkit import embedding_plots as plots
from labkit.embedding_training import (
    DESTINATION,
    SOURCE,
    GraphModel,
    edge_batches,
    few_shot_split,
    fit,
    link_questions,
    random_ids,
    slot_counts,
    table,
)
from labkit.plots import show, show_reference
from labkit.runtime import budget, device, progress, seed_everything

PAD = 0  # the id that fills a row of tokens up to its full length

# %% [markdown]
# # Part 1: words
#
# Our text is WordNet, a dictionary of English. We use 117,200 of its entries, each as one sentence: the
# word, then its definition. Nobody labels anything. The only signal is which words stand near which.

# %%
corpus = datasets.load_corpus()
print(f"{int(corpus.counts.sum()):,} tokens of {len(corpus.words) - 1:,} different words")
show(plots.context_window())

# %% [markdown]
# ## Exercise 1: skip-gram pairs (about 7 lines)
#
# The **skip-gram** model (Mikolov et al., 2013) turns text into pairs. Every word takes a turn as the
# *centre*, and each word at most $w$ positions away, on either side, is its *context*. A sentence
# $t_1, \dots, t_n$ gives
#
# $$(t_i, t_j) \quad \text{for all positions with} \quad 1 \le |i - j| \le w.$$
#
# **By hand.** With $w = 1$, the padded sentence `[7, 4, 9, PAD]` gives four pairs: (7, 4), (4, 7), (4, 9)
# and (9, 4). With $w = 2$ it also gives (7, 9) and (9, 7).
#
# For speed, loop over the $w$ distances and not over the tokens: two slices of `tokens` line up all
# the words that are a given distance apart.


# %%
def skipgram_pairs(tokens: Tensor, window: int) -> Tensor:
    """List the (centre, context) pairs of a batch of sentences.

    `tokens` is (B, L) int64, with one sentence in each row and any PAD at the row's end.
    The result is (N, 2) int64, with one row for each ordered pair of different positions that
    lie in the same sentence, at most `window` apart. The rows may come in any order.
    PAD is in no pair. Positions count, not words: a repeated word can pair with itself, and a
    pair that occurs twice is listed twice.
    `window` is at least 1 and may exceed L. The batch as a whole has at least one pair.
    """
    ### BEGIN SOLUTION
    found = []
    for distance in range(1, window + 1):
        left, right = tokens[:, :-distance].flatten(), tokens[:, distance:].flatten()
        found.append(torch.stack([left, right], dim=1))
        found.append(torch.stack([right, left], dim=1))
    pairs = torch.cat(found)
    return pairs[(pairs != PAD).all(dim=1)]
    ### END SOLUTION


# %%
check("skipgram_pairs")

# %% [markdown]
# ## Exercise 2: the negative-sampling loss (about 4 lines)
#
# Each word has two vectors: $v$ for when it is the centre and $u$ for when it is context. We could
# predict the context with a softmax over the vocabulary, but that costs one dot product for every word
# in the language. **Negative sampling** asks a cheaper question: is this pair real, or did we draw the
# context at random? With the true context $o$ and $K$ random words $n_1, \dots, n_K$, one pair costs
#
# $$\ell = -\log \sigma(v \cdot u_o) \; - \sum_{k=1}^{K} \log \sigma(-v \cdot u_{n_k}),
#   \qquad \sigma(x) = \frac{1}{1 + e^{-x}}.$$
#
# The first term pulls the real pair together. The others push the random pairs apart.
#
# **By hand.** Take $v = (1, 0)$, $u_o = (2, 1)$ and the negatives $(0, 3)$ and $(-1, 1)$. The dot products
# are $2$, $0$ and $-1$, so $\ell = -\log\sigma(2) - \log\sigma(0) - \log\sigma(1) = 0.127 + 0.693 + 0.313 = 1.133$.
#
# **Take care.** $\log \sigma(-200)$ is very nearly $-200$, but in float32 $\sigma(-200)$ rounds to zero,
# whose logarithm is $-\infty$. Look in `torch.nn.functional` for a way round.


# %%
def negative_sampling_loss(centre: Tensor, context: Tensor, negatives: Tensor) -> Tensor:
    """Return the skip-gram loss of a batch of pairs, as a scalar tensor.

    `centre` and `context` are (B, D). `negatives` is (B, K, D): K vectors for each pair.
    Sum over a pair's K negatives, then take the mean over the B pairs.
    The loss and its gradient, which reaches all three arguments, must stay accurate when the
    dot products are in the hundreds, of either sign, and when they are exactly zero, as they
    all are at the first step of training.
    """
    ### BEGIN SOLUTION
    real = (centre * context).sum(dim=-1)  # (B,)
    fake = (centre[:, None] * negatives).sum(dim=-1)  # (B, K)
    losses = -F.logsigmoid(real) - F.logsigmoid(-fake).sum(dim=1)
    return losses.mean()
    ### END SOLUTION


# %%
check("negative_sampling_loss")

# %% [markdown]
# ## Exercise 3: nearest neighbours (about 5 lines)
#
# To see what the vectors have learned, ask which lie closest to a given one. A vector's length depends
# on how often its word was seen, so we compare directions alone, by **cosine similarity**:
#
# $$\cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}.$$
#
# **By hand.** Let the rows be $(1, 0)$, $(4, 3)$, $(5, 12)$ and $(-2, 0)$, and query row 0. Its cosines
# with the others are $0.8$, $0.38$ and $-1$, so its two nearest neighbours are `[1, 2]`. The dot product
# would have put row 2 first, only because it is long.


# %%
def nearest_neighbours(vectors: Tensor, queries: Tensor, k: int) -> Tensor:
    """Find the `k` rows of `vectors` with the highest cosine similarity to each queried row.

    `vectors` is (N, D), and `queries` is (Q,) int64 row numbers, which may repeat.
    The result is (Q, k) int64 row numbers, nearest first. A row is never its own neighbour.
    1 <= k <= N - 1, no vector is zero and no similarities tie. Leave `vectors` unchanged.
    """
    ### BEGIN SOLUTION
    unit = F.normalize(vectors, dim=1)
    similarity = unit[queries] @ unit.T  # (Q, N)
    similarity = similarity.scatter(1, queries[:, None], -torch.inf)
    return similarity.topk(k, dim=1).indices
    ### END SOLUTION


# %%
check("nearest_neighbours")

# %% [markdown]
# ### Experiment: word2vec on a dictionary
#
# Two of word2vec's tricks are given. Frequent words such as "the" are dropped at random, since they say
# little about their neighbours. Negatives are drawn in proportion to count$^{0.75}$, which gives rare words
# a little more than their share. `fit` is a plain Adam loop that calls our loss once for each step.
#
# Lists of neighbours are easy to cherry-pick, so we also measure. WordNet files about 1,600 of our nouns
# under eight classes (animal, food, person, ...) that training never sees. How often is the nearest
# other noun of the same class?
#
# **Predict first:** will "positive" be near "negative", or far from it?
#
# This takes about 20 seconds. A healthy run matches the class about 65% of the time, against about 16% before training.

# %%
if check.ready("skipgram_pairs", "negative_sampling_loss", "nearest_neighbours"):
    seed_everything()
    centres, contexts = table(len(corpus.words), 64), table(len(corpus.words), 64, scale=0.0)
    noise = corpus.counts**0.75

    def word2vec_loss() -> Tensor:
        sentences = corpus.subsampled(random_ids(len(corpus.tokens), 160))
        centre_ids, context_ids = skipgram_pairs(sentences, 5).unbind(dim=1)
        negative_ids = noise.multinomial(5 * len(centre_ids), replacement=True).view(-1, 5)
        return negative_sampling_loss(
            centres(centre_ids), contexts(context_ids), contexts(negative_ids)
        )

    def class_agreement() -> float:
        everyone = torch.arange(len(corpus.nouns), device=device())
        nearest = nearest_neighbours(centres(corpus.nouns).detach(), everyone, 1)[:, 0]
        return (corpus.noun_classes[nearest] == corpus.noun_classes).float().mean().item()

    agreement_before = class_agreement()
    fit([centres.weight, contexts.weight], word2vec_loss, steps=1500, rate=0.02, label="word2vec")
    agreement_after = class_agreement()

    asked = ["france", "guitar", "apple", "computer", "red", "vertical", "positive"]  # try yours
    closest = nearest_neighbours(centres.weight.detach(), corpus.words.ids(asked), 6).tolist()
    neighbours = {
        word: [corpus.words.names[i] for i in ids] for word, ids in zip(asked, closest, strict=True)
    }
    headline = f"Same class: {agreement_after:.0%} (before training: {agreement_before:.0%})"
    show(plots.word_lists(neighbours, headline), "a2_neighbours")

    groups = [
        ["france", "spain", "italy", "germany", "russia"],
        ["guitar", "violin", "piano", "flute", "drum"],
        ["bread", "cheese", "butter", "soup", "sauce"],
        ["artery", "vein", "nerve", "muscle", "kidney"],
    ]
    mapped = {word: centres.weight[corpus.words.index[word]] for group in groups for word in group}
    show(plots.word_map(mapped, groups), "a2_word_map")
else:
    show_reference("a2_neighbours")
    show_reference("a2_word_map")

# %% [markdown]
# You may have heard that king − man + woman ≈ queen. That result comes from a corpus hundreds of times
# larger than ours, and you should not expect it here.
#
# ### Question 1: what does "near" mean?
#
# (a) Find a word above whose neighbours include its opposite. Why does the loss put them together?
# (b) Suppose that we dropped the negatives and kept only the first term. Describe vectors that would drive
# that loss to zero, and what the neighbour lists would then be worth. Write two or three sentences for each.

# %% [markdown] tags=["answer"]
# (a) "positive" lies near "negative". A centre vector is trained only to predict
# its contexts, and opposites occur in almost the same ones, so they get almost the same gradients. Near means
# "used in the same places", not "means the same".
#
# (b) Give every centre and every context one shared direction and let the length grow: all dot products
# become large and the loss tends to zero, whatever the text says. All cosines are then 1, so the lists
# carry no information. The negatives make a high score for one pair cost something elsewhere.

# %% [markdown]
# # Part 2: graphs
#
# Nothing in Part 1 needed words: it needed pairs. A **multi-relation graph** is a set of edges
# $e = (s, r, d)$, each a source node, a relation and a destination node. Real graphs are incomplete, and
# **link prediction** asks for the missing edges.
#
# We follow PyTorch-BigGraph (Lerer et al., 2019), which was built for graphs with billions of edges. Ours has
# WordNet's facts about concrete nouns. A name such as `dog.n.01` means the first noun sense of "dog".

# %%
graph = datasets.load_graph()
print(f"{len(graph.nodes):,} nodes, {len(graph.train):,} training edges")
print("relations:", ", ".join(graph.relations.names))
show(plots.small_graph())

# %% [markdown]
# ## Exercise 4: the score of an edge (about 2 lines)
#
# Paris is *part of* France but an *instance of* a city, so one notion of "close" will not do. Each
# relation therefore gets a vector of its own, which moves the destination before the two ends are compared:
#
# $$f(s, r, d) = \cos(\theta_s, \; \theta_r + \theta_d).$$
#
# A higher score means a likelier edge. Only one end moves, so $(s, r, d)$ and $(d, r, s)$ score
# differently, as they should: France is not part of Paris.
#
# **By hand.** With $\theta_s = (0, 2)$, $\theta_r = (0, 4)$ and $\theta_d = (3, 0)$, the moved destination
# is $(3, 4)$ and $f = 8 / (2 \cdot 5) = 0.8$. Without the relation the score would be 0.

# %%
show(plots.edge_geometry())


# %%
def edge_score(source: Tensor, relation: Tensor, destination: Tensor) -> Tensor:
    """Score edges from the vectors of their three parts.

    Each argument is (..., D), with any number of leading axes, or none. Those axes broadcast
    against each other, and the result has their broadcast shape: (B, 1, D), (D,) and (N, D)
    give (B, N). The gradient reaches all three arguments. Leave the arguments unchanged.
    You never have to take the cosine of a zero vector.
    Do not use torch's `cosine_similarity` or `CosineSimilarity` in this exercise.
    """
    ### BEGIN SOLUTION
    moved = relation + destination
    return (F.normalize(source, dim=-1) * F.normalize(moved, dim=-1)).sum(dim=-1)
    ### END SOLUTION


# %%
check("edge_score")

# %% [markdown]
# ## Exercise 5: corrupt the edges (about 6 lines)
#
# A graph lists only true edges, so we must make the false ones. Three random ids would be too easy to tell
# from a fact. Instead we **corrupt** a true edge, replacing exactly one of its ends by a random node:
#
# $$(s, r, d) \;\longrightarrow\; (s', r, d) \quad \text{or} \quad (s, r, d'), \qquad \text{each with probability } \tfrac12.$$
#
# **By hand.** (Paris, part_of, France) may become (*walrus*, part_of, France) or (Paris, part_of, *spoon*), but never
# (*walrus*, part_of, *spoon*). Now and then the draw gives a true edge, or even the edge that we began with.
# In a large graph that is rare and checking is slow, so we let it be.


# %%
def corrupt_edges(edges: Tensor, num_nodes: int, k: int) -> Tensor:
    """Make `k` corrupted copies of each edge.

    `edges` is (B, 3) int64, with columns source, relation, destination. Leave it unchanged.
    The result is (B, k, 3) int64, where result[i] holds the copies of edges[i].
    Every copy, independently of all the others, has either its source or its destination
    replaced, with probability 1/2 each. The new node is uniform on 0, ..., num_nodes - 1, and
    may happen to equal the old one: do not draw again. Every call makes fresh draws.
    """
    ### BEGIN SOLUTION
    shape = (len(edges), k)
    nodes = torch.randint(num_nodes, shape, device=edges.device)
    at_source = torch.rand(shape, device=edges.device) < 0.5
    copies = edges[:, None].repeat(1, k, 1)  # (B, k, 3)
    copies[..., 0] = torch.where(at_source, nodes, copies[..., 0])
    copies[..., 2] = torch.where(~at_source, nodes, copies[..., 2])
    return copies
    ### END SOLUTION


# %%
check("corrupt_edges")

# %% [markdown]
# ## Exercise 6: the margin loss (about 2 lines)
#
# We want each true edge $e$ to outscore each of its negatives $e'$ by at least a **margin** $\lambda$. A pair
# that does so costs nothing, and any other pays the shortfall:
#
# $$\mathcal{L} = \sum_{e} \; \sum_{e' \in \text{negatives of } e} \max\bigl(0, \; \lambda - f(e) + f(e')\bigr).$$
#
# > **The lecture's slide has the sign the wrong way round.** It shows $\max(f(e) - f(e') + \lambda, \, 0)$.
# > That would suit a *distance*, where lower is better. Our $f$ is a similarity, so the slide's loss falls
# > when true edges score *below* false ones. Use the formula above.
#
# **By hand.** Let $\lambda = 0.5$ and $f(e) = 0.8$, with negatives that score $0.1$, $0.6$ and $0.9$. The first is
# beaten by more than the margin and costs $0$. The second is beaten, but not by enough, and costs $0.3$.
# The third wins, and costs $0.6$. The loss is $0.9$. (The slide's formula gives $2.3$, and charges most for the
# negative that was beaten best.)

# %%
show(plots.two_hinges())


# %%
def margin_loss(positive: Tensor, negative: Tensor, margin: float) -> Tensor:
    """Return the margin loss as a scalar tensor.

    `positive` is (B,), the scores of true edges. `negative` is (B, K), where row i holds the
    scores of edge i's negatives. A higher score means a likelier edge, and scores may be any
    real numbers. The loss is the sum, not the mean, over all B * K pairs.
    The gradient reaches both tensors. Leave them unchanged.
    If no pair falls short, a plain 0 with no gradient will do.
    """
    ### BEGIN SOLUTION
    shortfall = margin - positive[:, None] + negative  # (B, K)
    return shortfall.clamp(min=0).sum()
    ### END SOLUTION


# %%
check("margin_loss")

# %% [markdown]
# ### Experiment: overfit one batch, with each sign
#
# Before any long run, make sure that the model can learn 64 edges by heart. We try it twice. Negating all
# the scores turns your loss into the slide's, so `sign=-1` trains as the slide says.
#
# **Predict first:** could you tell the two runs apart from their loss curves?
#
# This takes about 2 seconds. With the right sign, true edges should end with scores near 1.


# %%
def uniform_scores(model: GraphModel, edges: Tensor) -> tuple[Tensor, Tensor]:
    """Score edges (B, 3) and 8 corruptions of each. Return shapes (B,) and (B, 8)."""
    corrupted = corrupt_edges(edges, model.nodes.num_embeddings, 8)
    return edge_score(*model(edges)), edge_score(*model(corrupted))


def overfit(edges: Tensor, sign: int) -> list[tuple[float, float, float]]:
    """Train on one batch. Return each step's loss and mean true and corrupted scores."""
    seed_everything()
    model, history = GraphModel(graph), []

    def batch_loss() -> Tensor:
        positive, negative = uniform_scores(model, edges)
        loss = margin_loss(sign * positive, sign * negative, 1.0) / negative.numel()
        history.append((loss.item(), positive.mean().item(), negative.mean().item()))
        return loss

    fit(model.parameters(), batch_loss, steps=100, rate=0.01, label=f"sign {sign:+}")
    return history


if check.ready("edge_score", "corrupt_edges", "margin_loss"):
    one_batch = graph.train[::600][:64]
    overfitted = {"right sign": overfit(one_batch, +1), "slide's sign": overfit(one_batch, -1)}
    show(plots.score_curves(overfitted), "a2_one_batch")
else:
    show_reference("a2_one_batch")

# %% [markdown]
# ## Exercise 7: batched negatives (about 6 lines)
#
# On a huge graph the slow step is fetching vectors from memory, and each corruption fetches one more.
# BigGraph reuses the vectors that it already holds. It takes a **chunk** of $C$ edges that share a relation, and
# scores every source in the chunk against every destination:
#
# $$S_{ij} = f(s_i, r, d_j).$$
#
# A cosine is a dot product of unit vectors, so all of $S$ comes from **one matrix product**. The diagonal holds the
# true edges. The rest of row $i$ is edge $i$ with its destination replaced, and the rest of column $i$ is edge $i$ with
# its source replaced. Fetching $2C$ node vectors has bought $2(C - 1)$ negatives for each edge, since
# every entry off the diagonal serves two edges.
#
# **By hand.** Take sources $(1, 0)$ and $(0, 1)$, the relation $(1, 0)$, and destinations $(3, 3)$ and $(-1, 2)$, which
# move to $(4, 3)$ and $(0, 2)$. Then
#
# $$S = \begin{pmatrix} 0.8 & 0 \\ 0.6 & 1 \end{pmatrix}.$$
#
# The positives are $0.8$ and $1$. Edge 0 has the negatives $0$ (new destination) and $0.6$ (new source). Edge 1 has
# $0.6$ (new destination) and $0$ (new source).

# %%
show(plots.chunk_scores())


# %%
def batched_negatives(
    source: Tensor, relation: Tensor, destination: Tensor
) -> tuple[Tensor, Tensor]:
    """Score a chunk of C >= 2 edges, and the negatives made by swapping ends within it.

    `source` and `destination` are (C, D). `relation` is (D,), shared by the whole chunk.
    Return (positive, negative), ready for `margin_loss`:
      positive is (C,), where positive[i] = f(s_i, r, d_i), the score of Exercise 4;
      negative is (C, 2 * (C - 1)), where row i holds f(s_i, r, d_j) and f(s_j, r, d_i) for
      every j != i, in any order. Keep them all, even if two edges share a node.
    The gradient reaches all three arguments, through both results.
    """
    ### BEGIN SOLUTION
    size = len(source)
    scores = F.normalize(source, dim=1) @ F.normalize(relation + destination, dim=1).T  # (C, C)
    others = ~torch.eye(size, dtype=torch.bool, device=source.device)
    new_destination = scores[others].view(size, -1)
    new_source = scores.T[others].view(size, -1)
    return scores.diagonal(), torch.cat([new_destination, new_source], dim=1)
    ### END SOLUTION


# %%
check("batched_negatives")

# %% [markdown]
# ## Exercise 8: filtered ranks (about 5 lines)
#
# You have seen that a falling loss proves little. To test the model, we hide one end of an edge that it has never
# seen, score every node as a candidate, and find the **rank** of the right one, the *target*. Two details decide
# whether that number is honest.
#
# - **Other true answers.** Lyon is part of Europe as well as France, and the model should not lose by saying so. The
#   *filtered* rank ignores every other candidate that is known to be true.
# - **Ties.** If ties went to the target, a model that gave all nodes one score would be perfect. We count half of
#   them, which is the mean rank if ties are broken at random.
#
# Call a candidate a *rival* if it is neither the target nor known to be true. Then
#
# $$\text{rank} = 1 + \#\{\text{rivals that score higher}\} + \tfrac12 \, \#\{\text{rivals that score the same}\}.$$
#
# **By hand.** In the picture, Europe is filtered out, Spain is ahead and Italy is tied, so France has rank $1 + 1 + \frac12 = 2.5$.

# %%
show(plots.ranking_example())


# %%
def filtered_ranks(scores: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    """Return the filtered rank of each question's target, as a (Q,) float tensor.

    `scores` is (Q, N): any finite float32 or float64 values, higher for a likelier candidate.
    `targets` is (Q,) int64: the column of each row's target.
    `known` is (Q, N) bool: True where a candidate is a true answer. At the target itself it
    may be True or False, and that makes no difference.
    The best rank is 1, and each rival with exactly the target's score adds 1/2.
    Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    target_scores = scores.gather(1, targets[:, None])  # (Q, 1)
    rivals = ~known.scatter(1, targets[:, None], True)
    ahead = ((scores > target_scores) & rivals).sum(dim=1)
    tied = ((scores == target_scores) & rivals).sum(dim=1)
    return 1 + ahead + tied / 2
    ### END SOLUTION


# %%
check("filtered_ranks")

# %% [markdown]
# ## Exercise 9: MRR and Hits@k (about 3 lines)
#
# The mean rank is a poor summary: one target at rank 20,000 drowns a hundred at rank 1. The **mean reciprocal
# rank** and **Hits@k** both care about the top of the list, which is all that a user reads:
#
# $$\text{MRR} = \frac1Q \sum_{q=1}^{Q} \frac{1}{\text{rank}_q}, \qquad
#   \text{Hits@}k = \frac{\#\{q : \text{rank}_q \le k\}}{Q}.$$
#
# **By hand.** The ranks $1$, $2.5$, $4$ and $20$ give MRR $= (1 + 0.4 + 0.25 + 0.05) / 4 = 0.425$. Three of the four
# are at most 4, so Hits@4 $= 0.75$.


# %%
def ranking_metrics(ranks: Tensor, k: int) -> tuple[float, float]:
    """Return (MRR, Hits@k) as two Python floats, each between 0 and 1.

    `ranks` is a (Q,) float tensor with Q >= 1, as `filtered_ranks` returns. Do not round the
    ranks: 10 is a hit at k = 10, and 10.5 is not.
    """
    ### BEGIN SOLUTION
    mrr = (1 / ranks).mean()
    hits = (ranks <= k).float().mean()
    return mrr.item(), hits.item()
    ### END SOLUTION


# %%
check("ranking_metrics")

# %% [markdown]
# ### Experiment: predict the missing links
#
# We train three models on the same number of edges: with uniform negatives (Exercise 5), with batched negatives
# (Exercise 7), and with uniform negatives and the slide's sign. Each then ranks all 21,992 nodes for 1,000 test edges.
# The baseline ignores the given node, and ranks candidates by how often they fill the blank for that relation in training.
#
# We also split the destinations in two. A *hub*, such as `city.n.01`, is the destination of 20 or more training edges of
# the relation in question.
#
# **Predict first:** batched negatives give each edge 254 negatives, and uniform ones give it 8. Which will win?
#
# This takes about a minute. With uniform negatives, a healthy MRR for destinations is about 0.26, against 0.08 for the
# baseline. Sources are harder for every method.


# %%
def train_graph(label: str, batched: bool = False, sign: int = +1) -> GraphModel:
    seed_everything()
    model, batches = GraphModel(graph), edge_batches(graph.train)

    def batch_loss() -> Tensor:
        chunks = next(batches)  # (4, 128, 3)
        if batched:
            vectors = zip(*model(chunks), strict=True)
            scored = [batched_negatives(s, r[0], d) for s, r, d in vectors]
            positive, negative = (torch.cat(parts) for parts in zip(*scored, strict=True))
        else:
            positive, negative = uniform_scores(model, chunks.flatten(0, 1))
        # On the validation edges, small margins do far worse than this one.
        return margin_loss(sign * positive, sign * negative, 1.2) / negative.numel()

    fit(model.parameters(), batch_loss, steps=2000, rate=0.05, label=label)
    return model


@torch.no_grad()
def rank_links(model: GraphModel | None, blank: int) -> tuple[Tensor, Tensor]:
    """Return each test edge's rank, and whether its target is a hub. None is the baseline."""
    ranks, is_hub = [], []
    for edges, known in link_questions(graph, graph.test[:: budget(1, quick=40)], blank):
        counts = slot_counts(graph, edges[0, 1], blank)
        if model is None:
            scores = counts.repeat(len(edges), 1)
        else:
            s, r, d = model(edges[:, None])  # each (Q, 1, D)
            nodes = model.nodes.weight
            scores = edge_score(nodes, r[0], d) if blank == SOURCE else edge_score(s, r[0], nodes)
        ranks += filtered_ranks(scores, edges[:, blank], known).tolist()
        is_hub += (counts[edges[:, blank]] >= 20).tolist()
    return torch.tensor(ranks), torch.tensor(is_hub)


GRAPH_EXERCISES = ["edge_score", "corrupt_edges", "margin_loss"]

if check.ready(*GRAPH_EXERCISES, "batched_negatives", "filtered_ranks", "ranking_metrics"):
    contestants = {
        "uniform negatives": train_graph("uniform"),
        "batched negatives": train_graph("batched", batched=True),
        "frequency baseline": None,
        "slide's sign": train_graph("slide's sign", sign=-1),
    }
    link_mrr, link_hits = {}, {}
    for method, contestant in progress(contestants.items(), "ranking"):
        link_ranks, to_hub = rank_links(contestant, DESTINATION)
        link_hits[method] = ranking_metrics(link_ranks, 10)[1]
        subsets = {
            "all destinations": link_ranks,
            "hubs": link_ranks[to_hub],
            "other destinations": link_ranks[~to_hub],
            "sources": rank_links(contestant, SOURCE)[0],
        }
        link_mrr[method] = {name: ranking_metrics(part, 10)[0] for name, part in subsets.items()}
    for method, hit_rate in link_hits.items():
        print(f"{method:>18}: Hits@10 for destinations is {hit_rate:.1%}")
    show(plots.bars(link_mrr, "Filtered MRR on test edges"), "a2_links")
else:
    show_reference("a2_links")

# %% [markdown]
# ### Question 2: two ways to lose with a falling loss
#
# (a) In the one-batch experiment the slide's loss fell as fast as yours. What did that model learn, and what
# would you log during training to catch such a bug early?
# (b) Batched negatives lose to uniform ones here, although there are 30 times as many. On which destinations is the gap
# widest? Explain it by how often such a node is drawn as a negative under each scheme.

# %% [markdown] tags=["answer"]
# (a) It learned to give true edges *low* scores, pointing $\theta_s$ away from $\theta_r + \theta_d$. That minimises
# its loss perfectly well, so the curve looks healthy, but the target lands at the bottom of the ranking. Log
# something that does not depend on the loss being right: the mean scores of true and corrupted edges, or validation MRR.
#
# (b) The gap is widest on hubs. A uniform draw picks a hub no more often than any other node, while its many true
# edges keep pulling it towards sources, so the model learns that hubs are good guesses. In a chunk, a node is a
# negative in proportion to how often it is a positive, which cancels that advantage. The test rewards knowing what is popular,
# because hubs are the target of many test edges. (BigGraph mixes the two kinds of negative.)

# %% [markdown]
# # Part 3: embed everything
#
# StarSpace (Wu et al., 2018) adds one step: a thing with no vector of its own can be a **bag** of things that have
# one. A text is a bag of words, and a user is a bag of pages. The score is still a cosine, and the loss is still your
# `margin_loss`.
#
# ## Exercise 10: TagSpace (about 4 lines)
#
# To tag texts, put words and tags in one space. A text is the sum of its words' vectors, and its score for tag $t$ is
#
# $$f(\text{text}, t) = \cos\Bigl(\sum_{w \in \text{text}} v_w, \;\; u_t\Bigr).$$
#
# Padding is not a word. Its row of the table holds numbers like any other row, so you must keep it out.
#
# **By hand.** Let $v_1 = (1, 2)$ and $v_2 = (1, 0)$. The text `[1, 2, 1, PAD]` sums to $(3, 4)$, whatever $v_0$ is. Against
# the tags $(2, 0)$ and $(0, 5)$ it scores $0.6$ and $0.8$.


# %%
def tag_scores(word_vectors: Tensor, tag_vectors: Tensor, tokens: Tensor) -> Tensor:
    """Score every text against every tag.

    `word_vectors` is (V, D), `tag_vectors` is (T, D) and `tokens` is (B, L) int64.
    The result is (B, T). A word counts as often as it occurs. PAD may stand anywhere in a row,
    adds nothing, and its vector gets zero gradient. Every text has at least one word.
    The gradient reaches both tables. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    is_word = tokens != PAD
    words = word_vectors[tokens] * is_word[..., None]  # (B, L, D)
    texts = words.sum(dim=1)
    return F.normalize(texts, dim=1) @ F.normalize(tag_vectors, dim=1).T
    ### END SOLUTION


# %%
check("tag_scores")

# %% [markdown]
# ### Experiment: what field is this definition from?
#
# WordNet marks some definitions with a field, such as law, music or baseball. We train on about 3,000 of them, with ten
# random tags as the negatives of each. Words are dropped at random, so that the model cannot lean on a single one.
#
# This takes about 5 seconds. A healthy run puts the right tag first for about 73% of the texts, and the baseline, which
# orders tags by popularity, for 15%. Do not be too impressed: on so little data, logistic regression on TF-IDF word counts gets 71%.


# %%
def summary(scores: Tensor, targets: Tensor, known: Tensor, k: int) -> dict[str, float]:
    ranks = filtered_ranks(scores.detach(), targets, known)
    mrr, hits = ranking_metrics(ranks, k)
    return {"Hits@1": ranking_metrics(ranks, 1)[1], f"Hits@{k}": hits, "MRR": mrr}


def sampled_margin_loss(scores: Tensor, targets: Tensor, margin: float) -> Tensor:
    """Set each row's target against 10 random columns of its scores."""
    positive = scores.gather(1, targets[:, None])[:, 0]
    negative = scores.gather(1, random_ids(scores.shape[1], len(scores), 10))
    return margin_loss(positive, negative, margin) / negative.numel()


if check.ready("margin_loss", "filtered_ranks", "ranking_metrics", "tag_scores"):
    seed_everything()
    topics = datasets.load_topics()
    word_table = table(len(topics.words), 64, scale=0.01).weight
    tag_table = table(len(topics.tags), 64).weight

    def tagspace_loss() -> Tensor:
        rows = random_ids(len(topics.train.tags), 128)
        tokens = datasets.drop_words(topics.train.tokens[rows], 0.3)
        scores = tag_scores(word_table, tag_table, tokens)
        return sampled_margin_loss(scores, topics.train.tags[rows], 0.8)

    fit([word_table, tag_table], tagspace_loss, steps=1000, rate=0.005, label="TagSpace")

    for text in ["the pitcher throws to first base", "a judge hears the appeal"]:  # try yours
        best_tags = tag_scores(word_table, tag_table, topics.words.encode([text]))[0].topk(3)
        print(text, "->", ", ".join(topics.tags.names[i] for i in best_tags.indices))

    by_words = tag_scores(word_table, tag_table, topics.test.tokens)
    by_count = topics.train.tags.bincount().float().repeat(len(by_words), 1)
    unfiltered = torch.zeros_like(by_words, dtype=torch.bool)
    tagging = {
        "TagSpace": summary(by_words, topics.test.tags, unfiltered, 5),
        "popularity": summary(by_count, topics.test.tags, unfiltered, 5),
    }
    show(plots.bars(tagging, f"Choosing among {len(topics.tags)} tags"), "a2_tags")
else:
    show_reference("a2_tags")

# %% [markdown]
# ## Exercise 11: PageSpace (about 5 lines)
#
# Here are the areas of microsoft.com that 6,280 people visited in one week of 1998. A blank means "not yet" as often as
# it means "no", and to recommend is to guess which blanks to fill. That is **matrix completion**.

# %%
visits = datasets.load_visits()
show(plots.visit_matrix(visits.train))

# %% [markdown]
# The classic method learns a vector for each user and each page, so that their products approximate the matrix. It has
# nothing to say about a user who arrives after training. So we learn only the pages, and let a user be the sum of the
# pages that they visited. To train or to test, we **hold out** one visit $h$ and predict it from the bag of the others:
#
# $$\text{bag} = \text{visited} \setminus \{h\}, \qquad
#   f(\text{user}, p) = \begin{cases} -\infty & \text{if } p \in \text{bag}, \\
#   \cos\bigl(\sum_{q \in \text{bag}} v_q, \; v_p\bigr) & \text{otherwise.} \end{cases}$$
#
# If $h$ stayed in the bag, the model would be rewarded for finding a page inside its own input. And the $-\infty$ sends
# pages that the user already knows to the bottom, so that the top scores are the recommendations.
#
# **By hand.** Four pages have the vectors $(3, 0)$, $(0, 4)$, $(0, 1)$ and $(-1, 0)$. A user visited pages 0, 1 and 2, and we hold
# out page 2. The bag sums to $(3, 4)$ and the scores are $(-\infty, -\infty, 0.8, -0.6)$. We recommend page 2, which is right.


# %%
def page_scores(page_vectors: Tensor, visited: Tensor, held_out: Tensor) -> Tensor:
    """Score every page for every user, as if their held-out visit had not happened.

    `page_vectors` is (P, D). `visited` is (U, P) bool, with two visits or more in each row.
    `held_out` is (U,) int64, and names one page that each user visited.
    The result is (U, P). Pages in the user's bag score exactly -inf. All the others, the
    held-out page among them, score their cosine with the sum of the bag's vectors.
    The gradient reaches `page_vectors` through both sides of the cosine.
    Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    bag = visited.scatter(1, held_out[:, None], False)  # (U, P)
    users = bag.to(page_vectors.dtype) @ page_vectors  # (U, D)
    scores = F.normalize(users, dim=1) @ F.normalize(page_vectors, dim=1).T
    return scores.masked_fill(bag, -torch.inf)
    ### END SOLUTION


# %%
check("page_scores")

# %% [markdown]
# ### Experiment: recommend a page
#
# One visit of each user was set aside for the test. We set PageSpace against two baselines: recommend whatever is popular,
# or whatever was most often visited together with the user's pages.
#
# **Predict first:** there are 277 pages, so a random top ten holds the right one about 4% of the time. How well will popularity do?
#
# This takes about 5 seconds. A healthy Hits@10 is about 0.72. Expect a clear lead over popularity, but only a small one
# over counting: on a matrix this small, counts are hard to beat.

# %%
if check.ready("margin_loss", "filtered_ranks", "ranking_metrics", "page_scores"):
    seed_everything()
    page_table = table(len(visits.pages), 32).weight
    seen = visits.train.nonzero()  # (visits, 2): user, page

    def pagespace_loss() -> Tensor:
        users, held_out = seen[random_ids(len(seen), 256)].unbind(dim=1)
        scores = page_scores(page_table, visits.train[users], held_out)
        # -1 is the lowest cosine, so the pages in a bag make harmless, finite negatives.
        return sampled_margin_loss(scores.clamp(min=-1), held_out, 0.2)

    fit([page_table], pagespace_loss, steps=2000, rate=0.01, label="PageSpace")

    by_bag = page_scores(page_table, visits.train_with(visits.test), visits.test).detach()
    for user in (0, 9, 21):  # try others
        print("visited:    ", [visits.pages.names[i] for i in visits.train[user].nonzero()])
        print("recommended:", [visits.pages.names[i] for i in by_bag[user].topk(3).indices])
        print("held out:   ", visits.pages.names[visits.test[user]], end="\n\n")

    ones = visits.train.float()
    also_visited = ones.T @ ones / ones.sum(dim=0).clamp(min=1)[:, None]  # P(column | row)
    recommenders = {
        "PageSpace": by_bag.clamp(min=-1),
        "visited together": ones @ also_visited,
        "popularity": ones.sum(dim=0).repeat(len(ones), 1),
    }
    recommending = {
        name: summary(guesses, visits.test, visits.train_with(visits.validation), 10)
        for name, guesses in recommenders.items()
    }
    show(plots.bars(recommending, "Finding each user's held-out page"), "a2_pages")
else:
    show_reference("a2_pages")

# %% [markdown]
# # Part 4: world2vec
#
# ## Exercise 12: frozen embeddings as features (about 3 lines)
#
# The lecture's last step is to embed everything in one large graph, once, and hand the vectors to every task that needs
# to know about those things. Each task trains a small model on top, and treats the vectors as fixed **features**:
#
# $$\text{logits}(n) = W \, \frac{\theta_n}{\lVert \theta_n \rVert} + b, \qquad \text{where only } W \text{ and } b \text{ learn.}$$
#
# We scale to unit length because the cosine gave lengths no meaning. The table is shared: the link predictor may still be
# training it. So your classifier must send it no gradient, and yet must not switch its gradients off for everyone else.
#
# **By hand.** $\theta_n = (3, 4)$ becomes $(0.6, 0.8)$. With $W = \begin{pmatrix} 1 & 0 \\ 0 & 2 \end{pmatrix}$ and $b = (0, -1)$,
# the logits are $(0.6, 0.6)$.


# %%
class NodeClassifier(nn.Module):
    """A linear classifier on top of an embedding table that belongs to another model."""

    def __init__(self, embedding: nn.Embedding, num_classes: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.head = nn.Linear(embedding.embedding_dim, num_classes)

    def forward(self, nodes: Tensor) -> Tensor:
        """Return the logits (B, num_classes) of `nodes`, which is (B,) int64.

        Apply `self.head` to each node's current vector, scaled to unit length.
        The gradient reaches the head and not the table. Leave the table as it is: its values
        and its `.grad` stay the same, its `requires_grad` stays True, and its owner can go on
        training it.
        """
        ### BEGIN SOLUTION
        features = self.embedding(nodes).detach()  # (B, D)
        return self.head(F.normalize(features, dim=1))
        ### END SOLUTION


# %%
check("NodeClassifier")

# %% [markdown]
# ### Experiment: a new task from a handful of labels
#
# Is a node an animal, a plant, a food, a body part, a natural object, a place, an artifact or a substance? The graph model
# saw only ids and edges, and never these classes. We train it again, freeze it, and give the classifier 1, 5 or 20 labelled nodes
# of each class. The baseline gets the same labels on top of an untrained table. Each bar is the mean of five draws, tested on
# 200 other nodes of each class, so chance is 12.5%.
#
# This takes about 15 seconds. A healthy run is right about two times in three with five labels for each class.


# %%
def few_shot_accuracy(embedding: nn.Embedding, shots: int) -> float:
    labels = graph.node_classes
    labelled, unlabelled = few_shot_split(labels, shots)
    classifier = NodeClassifier(embedding, len(datasets.NODE_CLASSES)).to(device())

    def batch_loss() -> Tensor:
        return F.cross_entropy(classifier(labelled), labels[labelled])

    # The optimiser is handed the table too. Only your forward pass protects it.
    fit(classifier.parameters(), batch_loss, steps=100, rate=0.1)
    return (classifier(unlabelled).argmax(dim=1) == labels[unlabelled]).float().mean().item()


if check.ready(*GRAPH_EXERCISES, "NodeClassifier"):
    tables = {"graph embeddings": train_graph("graph").nodes, "untrained": GraphModel(graph).nodes}
    probing: dict[str, dict[str, float]] = {name: {} for name in tables}
    for shot_count in progress([1, 5, 20], "classifiers"):
        for table_name, frozen in tables.items():
            accuracies = [few_shot_accuracy(frozen, shot_count) for _ in range(5)]
            probing[table_name][f"{shot_count} per class"] = sum(accuracies) / len(accuracies)
    show(plots.bars(probing, "Accuracy on nodes that had no label"), "a2_few_labels")
else:
    show_reference("a2_few_labels")

# %% [markdown]
# ### Question 3: what do the vectors know?
#
# (a) With only forty labels, the classifier is right about two unlabelled nodes in three.
# Where did the rest of the information come from, and why does the
# untrained table stay at chance as the labels grow?
# (b) Tomorrow a new user arrives with three visits, and a new page opens with none. For which of them can your PageSpace
# model give useful scores without more training? Use TagSpace to suggest a remedy for the other.

# %% [markdown] tags=["answer"]
# (a) From the 40,000 edges. Over 90% of them join two nodes of one class (a dog is a canine, not a tool), and training pulls the
# ends of an edge together, so the classes are already regions of the space and the labels only have to name them. In an untrained
# table each vector is independent of all the others, so a labelled node says nothing about an unlabelled one.
#
# (b) The user: they are the sum of three page vectors that we already have. The page has never been in a positive pair, so it has
# no trained vector. We could describe a page as a bag of features that it shares with older pages, such as the words of its title, as
# TagSpace describes a text, and train those features' vectors with the same loss.

# %% [markdown]
# # {{ "Extras" if extra(13, 14) else "More exercises" }}
#
# {{ "These have public tests and carry no points. " if extra(13, 14) }}Adding $\theta_r$ is only one of BigGraph's **relation operators**. In general the score
# is $\cos(\theta_s, \, g(\theta_r, \theta_d))$, and here are two more choices of $g$.
#
# ## Exercise 13{{ " (extra)" if extra(13) }}: the diagonal operator (1 line)
#
# The relation stretches each axis by its own factor, so it can ignore the features that do not concern it:
#
# $$g(\theta_r, \theta_d) = \operatorname{diag}(\theta_r) \, \theta_d.$$
#
# **By hand.** $\theta_r = (2, 0, -1)$ takes $\theta_d = (1, 5, 3)$ to $(2, 0, -3)$.


# %%
def diagonal_operator(relation: Tensor, destination: Tensor) -> Tensor:
    """Apply the diagonal matrix whose entries are `relation` to `destination`.

    Both are (..., D) and broadcast against each other. The result is (..., D), not normalised.
    The gradient reaches both.
    """
    ### BEGIN SOLUTION
    return relation * destination
    ### END SOLUTION


# %%
check("diagonal_operator")

# %% [markdown]
# ## Exercise 14{{ " (extra)" if extra(14) }}: the complex operator (about 4 lines)
#
# Under a dot product, the diagonal operator gives $(s, r, d)$ and $(d, r, s)$ the same score, which is hopeless for `part_of`. So read
# a vector of $D$ numbers as $D/2$ complex ones, and multiply those instead. A complex factor rotates as well as stretches, and a
# rotation has a direction:
#
# $$(a + bi)(c + di) = (ac - bd) + (ad + bc)\,i.$$
#
# **By hand.** With the real parts first, $\theta_r = (0, 2, 1, 0)$ stands for $(i, \, 2)$ and $\theta_d = (3, 1, 4, 5)$ for
# $(3 + 4i, \, 1 + 5i)$. The products are $(-4 + 3i, \, 2 + 10i)$, which we store as $(-4, 2, 3, 10)$.


# %%
def complex_operator(relation: Tensor, destination: Tensor) -> Tensor:
    """Multiply `relation` and `destination` as vectors of complex numbers, conjugating neither.

    Both are real tensors (..., D), with D even, and broadcast against each other. The first
    D/2 entries are the real parts and the last D/2 the imaginary parts. The result is a real
    tensor (..., D) with the same layout. The gradient reaches both arguments.
    """
    ### BEGIN SOLUTION
    a, b = relation.chunk(2, dim=-1)
    c, d = destination.chunk(2, dim=-1)
    return torch.cat([a * c - b * d, a * d + b * c], dim=-1)
    ### END SOLUTION


# %%
check("complex_operator")

# %% [markdown]
# To try an operator, put it in place of the addition in a copy of `edge_score`. Start the relations at the operator's identity and
# not at zero, or every destination collapses to the zero vector.
#
# # Before you submit
#
# Restart the kernel, run all the cells, answer the three questions and save. Then `make submit A=a2` writes the file to hand in.
#
# **Further reading.** Mikolov et al., *Distributed Representations of Words and Phrases and their Compositionality* (2013).
# Wu et al., *StarSpace: Embed All The Things!* (2018). Lerer et al., *PyTorch-BigGraph: A Large-scale Graph Embedding System* (2019).
#
# **Data.** WordNet 3.0, Copyright 2006 by Princeton University. MSWeb is by Breese, Heckerman and Kadie (1998), from the UCI
# repository by way of recommenderlab. The licences are in `data/licences/`.
