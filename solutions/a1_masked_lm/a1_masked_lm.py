# %% [markdown]
# # Assignment 1: masked language models
# Labels are scarce and text is not. Here you will build a small BERT, teach it to fill in blanks in
# a dictionary, and watch it learn a new task from five examples of each class. Then you will give
# it two languages at once, and it will learn to find a Spanish sentence's English translation.
#
# | Part | You write | You see |
# | --- | --- | --- |
# | 1. The encoder | attention, heads, a block, the encoder | what long sequences cost |
# | 2. Pre-training | masking, its loss, the word predictor | a model that fills in blanks |
# | 3. Fine-tuning | pooling, a classifier | pre-training against starting from scratch |
# | 4. Two languages | a translation batch, sentence matching | one space for English and Spanish |
#
# {{ graded|capitalize }} exercises earn {{ total }} points, and staff mark three written questions. Allow about six hours.
# The experiments take about three minutes in all on a laptop's CPU, and use a GPU if there is one.
#
# Fill in each stub, then run the `check` cell below it. The docstring states everything that the
# tests rely on. If you are stuck, move on: an experiment that needs an unfinished exercise shows
# the reference solution's plot instead. Make new tensors on the device of your input, as in
# `torch.arange(5, device=tokens.device)`, so that your code also runs on a GPU.
# We train through exercises 1 to 4 and 6 to 9, so their tests check gradients too: keep to torch
# operations there, with no `.item()`, `.detach()` or NumPy on the way to the result.

# %% tags=["setup"]
from labgrade import checker

check = checker("a1_masked_lm")

# %%
import copy
import math
from collections.abc import Collection, Iterator, Sequence

import torch
from torch import Tensor, nn

from labkit import lm_data, lm_plots, lm_training
from labkit.plots import show, show_reference
from labkit.runtime import budget, device, progress, seed_everything

# %%
PAD = 0  # fills up the short sentences of a batch
UNK = 1  # stands for any word outside the vocabulary
MASK = 2  # a blank for the model to fill in
SEP = 3  # ends a sentence, in part 4
IGNORE = -100  # not a token: the label of a position that is not scored

# %% [markdown]
# ## Two ways to model language
# A classical language model gives a sentence a probability, one word at a time:
# $$p(w_1, \dots, w_n) = \prod_{i=1}^{n} p(w_i \mid w_1, \dots, w_{i-1}).$$
# That is just what you need to *write* text, but the model's picture of a word can never use the
# words after it. A **masked language model** (MLM) hides a set $M$ of positions and predicts them
# from the rest of the corrupted sentence $\tilde w$, on both sides:
# $$\text{maximise} \quad \sum_{i \in M} \log p(w_i \mid \tilde w).$$
# These terms no longer multiply into the probability of a sentence. What we get in return is a
# vector for each word that has read the whole sentence. Neither model needs labels: the text is
# its own answer key.

# %%
show(lm_plots.draw_contexts())

# %% [markdown]
# # Part 1: the encoder
# Shapes use these letters: B sentences in a batch, L tokens in each, D features for each token,
# H heads, and V words in the vocabulary.
#
# ## Exercise 1: attention (about 3 lines)
# To guess a blank, a token has to gather information from the others. Each token offers a *key*
# and a *value*, and asks with a *query*. It receives an average of the values, weighted by how well
# their keys match its query:
# $$s_{ij} = \frac{q_i \cdot k_j}{\sqrt{d}}, \qquad a_{ij} = \frac{e^{s_{ij}}}{\sum_{j'} e^{s_{ij'}}}, \qquad \text{out}_i = \sum_j a_{ij} v_j.$$
# A dot product of $d$ independent terms of unit variance has variance $d$. Dividing by $\sqrt d$
# brings that back to 1, so that the softmax does not start out saturated.
#
# Short sentences are padded to the length of the longest in their batch, and padding must not be
# read. Give a padded key the score $-\infty$: its weight is then 0, and the others still sum to 1.
#
# **By hand.** Take $d = 4$, one query $(1, 1, 1, 1)$ and three keys, the last of them padding.
#
# | key | value | dot product | score | weight |
# | --- | --- | --- | --- | --- |
# | (1, 1, 1, 1) | 10 | 4 | 2 | 0.881 |
# | (1, -1, 1, -1) | 20 | 0 | 0 | 0.119 |
# | (9, 9, 9, 9), padding | 30 | 36 | $-\infty$ | 0 |
#
# The output is $0.881 \cdot 10 + 0.119 \cdot 20 = 11.19$. With several queries the weights form a
# table like the one below. Each row sums to 1. Padding has a row like any other token, but its
# column is empty.

# %%
example_weights = [[0.2, 0.7, 0.1, 0], [0.1, 0.3, 0.6, 0], [0.1, 0.5, 0.4, 0], [0.3, 0.4, 0.3, 0]]
show(lm_plots.draw_attention(example_weights, ["small", "birds", "sing", "[PAD]"]))


# %%
def attention(query: Tensor, key: Tensor, value: Tensor, is_real: Tensor) -> Tensor:
    """Return scaled dot-product attention, for every sentence and head at once.

    Shapes: query is (B, H, Lq, d), key is (B, H, Lk, d), value is (B, H, Lk, dv), and the result
    is (B, H, Lq, dv). `is_real` is a (B, Lk) bool tensor: True for a key that may be read, False
    for padding. Padding can be anywhere in a row, but each row has at least one real key.
    Any score, at padding too, may be in the hundreds, above or below zero. That must not overflow
    (torch's softmax sees to that), and padding must still get no weight.
    Leave the arguments unchanged. Do not use torch's `scaled_dot_product_attention`,
    `multi_head_attention_forward` or `MultiheadAttention`.
    """
    ### BEGIN SOLUTION
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.shape[-1])  # (B, H, Lq, Lk)
    scores = scores.masked_fill(~is_real[:, None, None, :], -math.inf)
    return scores.softmax(dim=-1) @ value
    ### END SOLUTION


# %%
check("attention")

# %% [markdown]
# ### Experiment: what length costs (a few seconds)
# We run your `attention` on ever longer sequences, beside a feed-forward layer of the same width,
# which treats each token alone. **Predict first:** when the length doubles, what happens to each?
#
# On these log-log axes a slope of 1 is linear and a slope of 2 is quadratic. In a healthy run, the
# last doubling multiplies attention's memory by nearly 4 and the feed-forward layer's by 2. Times
# are noisier, and on a GPU they stay flat until there is enough work to fill it.

# %%
if check.ready("attention"):
    seed_everything()
    lengths = [32 * 2**doublings for doublings in range(budget(7))]
    per_token = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64)).to(device())
    costs: dict[str, list[tuple[float, float]]] = {"attention": [], "feed-forward": []}
    for n in progress(lengths, "timing"):
        noise = torch.randn(3, 1, 4, n, 16, device=device(), requires_grad=True)
        no_padding = torch.ones(1, n, dtype=torch.bool, device=device())
        costs["attention"].append(lm_training.cost(attention, *noise, no_padding))
        costs["feed-forward"].append(lm_training.cost(per_token, torch.randn(n, 64).to(device())))
    show(lm_plots.plot_costs(lengths, costs), "a1_costs")
    for name, measured in costs.items():
        print(f"{name}: the last doubling took {measured[-1][1] / measured[-2][1]:.1f}x the memory")
else:
    show_reference("a1_costs")

# %% [markdown]
# ## Exercise 2: multi-head self-attention (about 7 lines)
# One softmax gives a token one weighted average, but it may need several things at once: its
# subject, say, and the word before it. So we run $H$ attentions side by side, each on its own
# $d = D / H$ features. It is *self*-attention because the queries, keys and values are all linear
# maps of the same $x$:
# $$\text{head}_h = \text{attention}(Q_h, K_h, V_h), \qquad y = \text{output}\big([\text{head}_0, \dots, \text{head}_{H-1}]\big),$$
# where $Q_h$ is features $hd$ to $(h + 1)d - 1$ of $\text{query}(x)$, and likewise for $K_h$ and $V_h$.
#
# **By hand.** With $D = 4$ and $H = 2$, a token projected to $(4, 5, 6, 7)$ gives $(4, 5)$ to head 0
# and $(6, 7)$ to head 1. Every head must see *every token*, as below. Take care: reshaping
# (L, D) straight to (H, L, d) has the right shape, but would deal head 0 the picture's numbers 0 to 5.

# %%
show(lm_plots.draw_heads())


# %%
class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor, is_real: Tensor) -> Tensor:
        """Project `x`, run your `attention` in each head, join the heads and apply `self.output`.

        Shapes: x and the result are (B, L, D); `is_real` is (B, L), False at padding. Head h takes
        the h-th run of D / H consecutive features, and the heads are joined in the same order.
        Padding is never read, but gets an output like any other token: do not zero it.
        Do not use torch's `scaled_dot_product_attention`, `multi_head_attention_forward` or
        `MultiheadAttention`.
        """
        ### BEGIN SOLUTION
        batch, length, width = x.shape
        query, key, value = (
            layer(x).reshape(batch, length, self.heads, -1).transpose(1, 2)  # (B, H, L, D / H)
            for layer in (self.query, self.key, self.value)
        )
        mixed = attention(query, key, value, is_real)
        return self.output(mixed.transpose(1, 2).reshape(batch, length, width))
        ### END SOLUTION


# %%
check("MultiHeadAttention")

# %% [markdown]
# ## Exercise 3: an encoder block (about 2 lines)
# A block lets the tokens talk to each other (attention), then lets each work alone on what it heard
# (a feed-forward network). Each step *adds* a correction to the running state, which leaves
# gradients a clear path through any number of blocks:
# $$h = x + \text{SelfAttention}(\text{Norm}_1(x)), \qquad y = h + \text{FeedForward}(\text{Norm}_2(h)).$$
# This is the *pre-norm* layout: only the copy that enters a branch is normalised. The original BERT
# normalised after each sum instead, which is harder to train at a high learning rate.
#
# **By hand.** For a token $x = (1, 5)$, the norm (with gain 1 and bias 0) hands attention
# $(-1, 1)$. If attention answers $(2, 0)$, then $h = (1, 5) + (2, 0) = (3, 5)$. The sum uses $x$
# itself, so a block whose branches both answer zero changes nothing.


# %%
class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.self_attention = MultiHeadAttention(width, heads)
        self.norm2 = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, x: Tensor, is_real: Tensor) -> Tensor:
        """Apply the two pre-norm residual steps: self-attention, then the feed-forward network.

        Shapes: x and the result are (B, L, D); `is_real` is (B, L), False at padding.
        Padding gets an output like any other token. Leave `x` unchanged.
        Do not use torch's `TransformerEncoderLayer`.
        """
        ### BEGIN SOLUTION
        h = x + self.self_attention(self.norm1(x), is_real)
        return h + self.feed_forward(self.norm2(h))
        ### END SOLUTION


# %%
check("EncoderBlock")

# %% [markdown]
# ## Exercise 4: the encoder (about 7 lines)
# Attention treats its keys as a set, so it cannot tell "dog bites man" from "man bites dog". We
# supply the order by adding a learned vector $P[p_i]$ for each position to the vector $E[w_i]$ of the word:
# $$x_i = \text{Norm}_{\text{embedding}}(E[w_i] + P[p_i]), \qquad \text{states} = \text{Norm}_{\text{final}}\big(\text{Block}_N(\cdots \text{Block}_1(x))\big).$$
# Usually $p_i = i$, but part 4 will number the positions differently. Unlike a left-to-right model,
# the encoder has no causal mask: every token reads every real token, before it and after it.
#
# **By hand.** The row `[7, 5, 7, PAD]` starts from $E[7] + P[0]$, $E[5] + P[1]$, $E[7] + P[2]$ and
# $E[0] + P[3]$, so the two 7s differ from the start. Its `is_real` is `[True, True, True, False]`.


# %%
class Encoder(nn.Module):
    def __init__(
        self, vocab_size: int, width: int = 64, heads: int = 4, hidden: int = 128, depth: int = 2
    ) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(vocab_size, width)
        self.position_embedding = nn.Embedding(32, width)
        self.embedding_norm = nn.LayerNorm(width)
        self.blocks = nn.ModuleList(EncoderBlock(width, heads, hidden) for _ in range(depth))
        self.final_norm = nn.LayerNorm(width)
        nn.init.normal_(self.token_embedding.weight, std=0.02)
        nn.init.normal_(self.position_embedding.weight, std=0.02)

    def forward(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """Return the (B, L, D) states of `tokens`, which is (B, L) int64.

        `positions` is (B, L) int64; if it is None, every row is numbered 0, 1, ..., L - 1,
        padding included. Make those numbers on the device of `tokens`: the tests run on the CPU
        and cannot warn you. Every position is below 32, but with `positions` given, L need not be.
        A token is padding if it equals `PAD`; every other id, `MASK` included, is real.
        Padding gets a state like any other token. Do not use torch's `TransformerEncoder` or
        `TransformerEncoderLayer`.
        """
        ### BEGIN SOLUTION
        if positions is None:
            positions = torch.arange(tokens.shape[1], device=tokens.device)
        x = self.embedding_norm(self.token_embedding(tokens) + self.position_embedding(positions))
        for block in self.blocks:
            x = block(x, tokens != PAD)
        return self.final_norm(x)
        ### END SOLUTION


# %%
check("Encoder")

# %% [markdown]
# # Part 2: pre-training
# ## Exercise 5: masking (about 10 lines)
# BERT makes its own puzzles in two stages. First it **selects** each ordinary token with
# probability 0.15: these are the positions that will be scored. Then each selected token meets one
# of three fates.
#
# | chance | the input shows | why |
# | --- | --- | --- |
# | 80% | `[MASK]` | the puzzle proper |
# | 10% | a random ordinary word | the model cannot simply trust the word that it sees |
# | 10% | the original word | yet the word that it sees is worth reading |
#
# In all three cases the label is the original word. The last two exist because `[MASK]` never
# appears after pre-training, when we want good vectors for the words that *are* there.
# BERT masked its corpus ahead of time. RoBERTa draws a fresh mask each time that it sees a sentence, and so will you.
#
# **By hand.** Of 1,000 ordinary tokens, about 150 are selected: 120 become `[MASK]`, 15 are replaced
# and 15 stay. The other 850, and all special tokens, are copied and get the label -100. Here is
# one of each fate.

# %%
example_words = [
    *lm_data.SPECIALS,
    *lm_data.words_of("a large bird that runs but cannot fly spoon"),
]
example_masking = {
    "tokens": [[4, 5, 6, 7, 8, 9, 10, 11, SEP, PAD]],
    "inputs": [[4, 5, MASK, 7, 12, 9, 10, 11, SEP, PAD]],
    "labels": [[-100, -100, 6, -100, 8, -100, -100, 11, -100, -100]],
}
show(lm_plots.draw_masking(**example_masking, words=example_words, special_ids=range(4)))


# %%
def mask_tokens(
    tokens: Tensor,
    mask_id: int,
    vocab_size: int,
    special_ids: Collection[int],
    mask_prob: float = 0.15,
) -> tuple[Tensor, Tensor]:
    """Corrupt a batch as BERT does, and return `(inputs, labels)`.

    `tokens`, `inputs` and `labels` are (B, L) int64. Leave `tokens` unchanged.
    `special_ids` is a list, tuple or set of ints that includes `mask_id`; they can lie anywhere in
    the vocabulary. The other ids from 0 to `vocab_size - 1` are ordinary.

    Select each ordinary token independently with probability `mask_prob`, so a row may have no
    selected token. A selected token becomes `mask_id` with probability 0.8, becomes a random id
    with probability 0.1, and otherwise stays. Each random id is drawn on its own, uniformly from
    all ordinary ids, so it may happen to be the original. Tokens that are not selected stay.
    `labels` holds the original token at each selected position, and `IGNORE` (-100) elsewhere.

    Every call makes fresh draws, so set no seed here. Draw in any order, with torch, NumPy or
    `random`. Loops pass the tests, but tensor operations make the experiments faster.
    """
    ### BEGIN SOLUTION
    specials = torch.tensor(list(special_ids), device=tokens.device)
    ids = torch.arange(vocab_size, device=tokens.device)
    ordinary = ids[~torch.isin(ids, specials)]
    # Two separate draws: were one reused, a selected token's would always be small.
    chance, fate = torch.rand(2, *tokens.shape, device=tokens.device)
    selected = (chance < mask_prob) & ~torch.isin(tokens, specials)
    random_ids = ordinary[torch.randint(len(ordinary), tokens.shape, device=tokens.device)]
    inputs = torch.where(selected & (fate < 0.8), mask_id, tokens)
    inputs = torch.where(selected & (fate >= 0.9), random_ids, inputs)
    labels = torch.where(selected, tokens, IGNORE)
    return inputs, labels
    ### END SOLUTION


# %%
check("mask_tokens")

# %% [markdown]
# Here is your masking at work on our text: definitions of nouns from the WordNet dictionary,
# without the words that they define. Run the cell twice, and the masks should move.

# %%
definitions = lm_data.load_definitions()
print(f"{len(definitions.train.sentences):,} definitions, {len(definitions.words):,} words")
if check.ready("mask_tokens"):
    samples = [
        "a small bird with a short bill and a long tail",
        "the capital and largest city of france",
        "a tool with a metal blade used for cutting wood",
    ]
    originals = lm_data.pad(map(definitions.encode, samples))
    puzzles = mask_tokens(originals, MASK, len(definitions.words), range(4), mask_prob=0.3)
    show(lm_plots.draw_masking(originals, *puzzles, definitions.words, range(4)))

# %% [markdown]
# ## Exercise 6: the masked-LM loss (about 4 lines)
# The model gives each position a score, or *logit*, $z_{iv}$ for every word $v$. The loss is the
# cross-entropy of the true word $y_i$, averaged over the set $M$ of selected positions in the whole batch:
# $$\mathcal L = -\frac{1}{|M|} \sum_{i \in M} \log \frac{e^{z_{i y_i}}}{\sum_v e^{z_{iv}}}.$$
# The other positions do not count. Their answer is in plain sight, so copying would win them.
#
# **By hand.** With three words and three positions:
#
# | logits | label | probability of the label | $-\log$ |
# | --- | --- | --- | --- |
# | (0, 0, 0) | 2 | 1/3 | 1.099 |
# | (5, 1, 1) | -100 | not scored | |
# | (2, 0, 0) | 0 | 0.787 | 0.240 |
#
# The loss is $(1.099 + 0.240) / 2 = 0.669$. A model that knows nothing scores $\log V$.
# By chance a small batch may have nothing selected. The mean is then $0 / 0$, and one NaN can ruin a whole run.


# %%
def masked_lm_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy over the positions whose label is not `IGNORE`, as a scalar.

    Shapes: logits is (B, L, V) and labels is (B, L) int64, or they are (N, V) and (N,).
    Every scored position in the batch counts equally. If there is none (N may be 0), return 0.
    That zero needs no gradient.
    Logits in the hundreds must give a finite loss: `log_softmax` and `logsumexp` are your friends.
    Leave the arguments unchanged. Do not use torch's `cross_entropy`, `nll_loss`,
    `CrossEntropyLoss` or `NLLLoss`.
    """
    ### BEGIN SOLUTION
    scored = labels != IGNORE
    log_probs = logits[scored].log_softmax(dim=-1)  # (N, V)
    losses = -log_probs.gather(1, labels[scored][:, None])
    return losses.sum() / max(len(losses), 1)
    ### END SOLUTION


# %%
check("masked_lm_loss")

# %% [markdown]
# ## Exercise 7: the word predictor (about 4 lines)
# To turn a state $h_i$ into logits, we compare it with the embedding of every word:
# $$z_{iv} = h_i \cdot E[v] + b_v.$$
# This is the same table $E$ that the encoder reads its input from. *Tying* the two saves $V \times D$
# parameters, and a rare word's vector now learns both when it is read and when it is predicted.
#
# This product is the dearest step of our model: $64 \times 4{,}000$ multiplications a token, about four
# times those of the encoder. Since the loss ignores most positions, pick out the scored states *first*.
#
# **By hand.** For $h = (1, 2)$, embeddings $(1, 0)$, $(0, 1)$, $(1, -1)$ and $b = (0, 0, 3)$, the logits are
# $(1, 2, 2)$. For the labels `[[-100, 9, 4], [7, -100, -100]]` there are three rows of logits, whose
# right answers are 9, 4 and 7 in that order.


# %%
class MaskedLM(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.bias = nn.Parameter(torch.zeros(encoder.token_embedding.num_embeddings))

    def forward(
        self, inputs: Tensor, labels: Tensor, positions: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return `(loss, logits)` for the N positions whose label is not `IGNORE`.

        `inputs` and `labels` are (B, L), as from `mask_tokens`; `positions` is for the encoder.
        `logits` is (N, V), in reading order: the first sentence's positions, then the second's.
        They come from `self.encoder.token_embedding.weight`, which is (V, D) and must get a
        gradient from this use too, and `self.bias`. `loss` is their `masked_lm_loss`.
        """
        ### BEGIN SOLUTION
        scored = labels != IGNORE
        states = self.encoder(inputs, positions)[scored]  # (N, D)
        logits = states @ self.encoder.token_embedding.weight.T + self.bias
        return masked_lm_loss(logits, labels[scored]), logits
        ### END SOLUTION


# %%
check("MaskedLM")

# %% [markdown]
# ### Experiment: overfit one batch (a few seconds)
# Here is the whole pre-training loop. Before a long run, always check that it can learn one tiny
# batch by heart. The loss should start near $\log 4000 = 8.3$ and end below 0.5.

# %%
PRETRAINING = ("Encoder", "mask_tokens", "masked_lm_loss", "MaskedLM")
Batches = Iterator[tuple[Tensor, Tensor | None]]  # tokens, and their positions


def batches_of(sentences: list[list[int]], size: int) -> Batches:
    for rows in lm_data.similar_lengths([len(sentence) for sentence in sentences], size):
        yield lm_data.pad(sentences[row] for row in rows), None


def pretrain(
    name: str, vocab_size: int, batches: Batches, steps: int, mask_prob: float, rate: float = 5e-3
) -> tuple[MaskedLM, list[float]]:
    """Train a new masked language model. Return it, and its loss at each step."""
    seed_everything()
    model = MaskedLM(Encoder(vocab_size)).to(device())
    update = lm_training.make_update(model, rate, steps)
    losses = []
    for _ in progress(range(steps), name):
        tokens, positions = next(batches)
        inputs, labels = mask_tokens(tokens, MASK, vocab_size, (PAD, UNK, MASK, SEP), mask_prob)
        positions = None if positions is None else positions.to(device())
        loss, _ = model(inputs.to(device()), labels.to(device()), positions)
        losses.append(update(loss))
    return model, losses


# %%
if check.ready(*PRETRAINING):
    one_batch = batches_of(definitions.train.sentences[:8], 8)
    _, tiny_losses = pretrain("one batch", len(definitions.words), one_batch, budget(200), 0.3)
    print(f"loss: {tiny_losses[0]:.2f} at first, {tiny_losses[-1]:.2f} at the end")

# %% [markdown]
# ### Experiment: fill in the blank (about 40 seconds)
# Now the whole dictionary, with no labels. We select 30% of the tokens, twice BERT's rate, so that a
# short run gets more to learn from at each step.
#
# The dotted line is the best that a model can do if it knows how common each word is but reads
# nothing. A healthy run drops to that line within 100 steps or so, and ends near 3.6.

# %%
if check.ready(*PRETRAINING):
    dictionary = batches_of(definitions.train.sentences, 64)
    bert, bert_losses = pretrain("MLM", len(definitions.words), dictionary, budget(2500), 0.3)
    frequency_loss = lm_training.frequency_loss(definitions.train.sentences)
    show(lm_plots.plot_pretraining(bert_losses, frequency_loss), "a1_pretraining")
else:
    show_reference("a1_pretraining")

# %% [markdown]
# Ask it something. The first two prompts agree up to the blank, so a left-to-right model would have
# to give both the same answer. Add prompts of your own, of up to 20 words. Expect the right *kind* of
# word more often than the right word: this model has read for less than a minute.

# %%
prompts = [
    "a [MASK] who plays a musical instrument",
    "a [MASK] in northern italy on the river",
    "evergreen shrub with white [MASK] and red berries",
    "the capital and largest [MASK] of france",
    "a dish made of [MASK] and eggs",
]
if check.ready(*PRETRAINING):
    for prompt in prompts:
        asked = lm_data.pad([definitions.encode(prompt)]).to(device())
        _, guesses = bert(asked, torch.where(asked == MASK, UNK, IGNORE))  # any label marks a blank
        print(prompt)
        for chances, best in zip(*guesses.softmax(dim=-1).topk(4), strict=True):
            ranked = zip(best.tolist(), chances.tolist(), strict=True)
            print("   ", ", ".join(f"{definitions.words[word]} {p:.0%}" for word, p in ranked))

# %% [markdown]
# ### Question 1: why these rules?
# (a) Suppose that every selected token became `[MASK]`. What would the model no longer be pushed to
# do, and why would that matter in fine-tuning? (b) Suppose instead that we left the input
# uncorrupted and scored every position. What would the loss curve above look like, and why does a
# left-to-right model, which does score every position, not have this problem?

# %% [markdown] tags=["answer"]
# (a) Only the states at `[MASK]` would ever be scored, so nothing would directly ask the state at a
# visible word to describe that word in its context. A fine-tuned model sees no `[MASK]` and
# relies on just those states. With the 10% rules any visible word may be scored, and may be wrong.
#
# (b) The loss would fall almost to zero at once, because each position can copy its own input, and
# the model would learn nothing about context. A left-to-right model predicts the *next* word, which
# its causal mask keeps out of sight, so every position is a real puzzle.

# %% [markdown]
# # Part 3: fine-tuning
# ## Exercise 8: pooling (about 2 lines)
# The encoder gives a vector for each token, and a classifier needs one for the sentence. BERT
# reserves a `[CLS]` token for this. With few labels, a plain average works well, since it needs no
# training. With $r_i = 1$ for a real token and 0 for padding:
# $$\bar h = \frac{\sum_i r_i h_i}{\sum_i r_i}.$$
# A sentence's vector must not depend on how much padding its batch happened to need.
#
# **By hand.** The states $(1, 2)$, $(3, 6)$ and, at padding, $(50, 50)$ pool to $(2, 4)$.


# %%
def mean_pool(states: Tensor, is_real: Tensor) -> Tensor:
    """Return the mean of each sentence's real states.

    Shapes: states is (B, L, D) and the result is (B, D). `is_real` is a (B, L) bool tensor, False
    at padding. Padding can be anywhere in a row, but each row has at least one real token.
    Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    weights = is_real[:, :, None]  # (B, L, 1)
    return (states * weights).sum(dim=1) / weights.sum(dim=1)
    ### END SOLUTION


# %%
check("mean_pool")

# %% [markdown]
# ## Exercise 9: a classifier (about 2 lines)
# To *fine-tune*, we throw away the word predictor, keep the encoder, and put a new head on its pooled states:
# $$\text{logits} = \text{head}(\bar h).$$
# Then we train all of it, encoder included, on the labelled examples. For $C$ classes the head is
# `nn.Linear(D, C)`. In part 4 it will be `nn.Identity()`, which gives us the sentence's vector itself.
#
# **By hand.** If $\bar h = (2, 4)$, and the head has the rows $(1, 0)$ and $(1, -1)$ and no bias, the
# logits are $(2, -2)$. They stay logits, because the loss applies the softmax.


# %%
class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, head: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def forward(self, tokens: Tensor) -> Tensor:
        """Encode `tokens`, pool the real states with your `mean_pool`, and apply `self.head`.

        `tokens` is (B, L) int64, and only `PAD` is padding. `self.head` is any module that takes
        (B, D); return its output as it is. Gradients must reach the encoder.
        """
        ### BEGIN SOLUTION
        pooled = mean_pool(self.encoder(tokens), tokens != PAD)  # (B, D)
        return self.head(pooled)
        ### END SOLUTION


# %%
check("Classifier")

# %% [markdown]
# ### Experiment: does pre-training help? (about 20 seconds)
# The task is to read a definition and say what kind of thing it defines: an animal, a plant, a food,
# a part of the body, a person, a place, an artifact or a substance. We allow 5, 20 or 100 labelled
# examples of each, and compare three learners on 2,000 definitions that none of them has seen:
#
# - your encoder, **pre-trained** above and then fine-tuned;
# - the same encoder trained in the same way **from scratch**;
# - logistic regression on weighted word counts (**TF-IDF**), the baseline that any text model must beat.
#
# **Predict first:** how many labels does it take from scratch to match 5 with pre-training? In a
# healthy run, pre-training leads by about 30 points at 5 examples, and the lead shrinks as labels are added.

# %%
FINE_TUNING = (*PRETRAINING, "mean_pool", "Classifier")


def fine_tune(encoder: Encoder, examples: lm_data.Labelled) -> Classifier:
    """Train a classifier on a copy of `encoder`."""
    head = nn.Linear(encoder.token_embedding.embedding_dim, len(lm_data.NOUN_CLASSES))
    nn.init.zeros_(head.weight)  # a random head would send the encoder random gradients
    model = Classifier(copy.deepcopy(encoder), head).to(device())
    optimiser = torch.optim.AdamW(model.encoder.parameters(), lr=1e-3)
    optimiser.add_param_group({"params": head.parameters(), "lr": 1e-2})
    tokens = lm_data.pad(examples.sentences).to(device())
    classes = torch.tensor(examples.classes, device=device())
    for _ in range(budget(max(60, 12 * len(tokens) // 32))):  # at least twelve passes
        rows = torch.randperm(len(tokens))[:32]
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(tokens[rows]), classes[rows]).backward()
        optimiser.step()
    return model


def compare(pretrained: Encoder, shots: int, test: lm_data.Labelled) -> dict[str, float]:
    """Give three learners the same `shots` examples of each class, and return their accuracies."""
    examples, size = definitions.train.sample(shots), len(definitions.words)
    logits = {
        name: lm_training.apply(fine_tune(encoder, examples), test.sentences)
        for name, encoder in [("pre-trained", pretrained), ("from scratch", Encoder(size))]
    }
    seen, unseen = lm_training.tf_idf(examples.sentences, test.sentences, size)
    logits["TF-IDF"] = lm_training.fit_linear(seen, examples.classes, penalty=1e-4)(unseen)
    return {name: lm_training.balanced_accuracy(z, test.classes) for name, z in logits.items()}


# %%
if check.ready(*FINE_TUNING):
    seed_everything()
    few_shot = {}
    for shots in progress([5, 20, 100], "fine-tuning"):
        # So few examples can be lucky or unlucky, so we average over three draws.
        trials = [compare(bert.encoder, shots, definitions.test) for _ in range(budget(3, quick=1))]
        few_shot[shots] = {name: sum(t[name] for t in trials) / len(trials) for name in trials[0]}
    show(lm_plots.plot_few_shot(few_shot, chance=1 / 8), "a1_few_shot")
else:
    show_reference("a1_few_shot")

# %% [markdown]
# ### Question 2: where does the lead come from?
# Pre-training never saw a class label. Explain how it can still help with a test definition that
# shares no content word with any of the 40 labelled examples. Then use the plot to say when
# pre-training is worth its cost, and what you would expect with all 40,000 labels.

# %% [markdown] tags=["answer"]
# Words that fit the same blanks ("shrub", "herb", "tree") get similar vectors, so definitions of one
# kind of thing already lie close together. A few labels only have to name the clusters, and a label on
# "shrub" carries over to "herb". From scratch, or with word counts, a word that was in no labelled
# example says nothing.
#
# The lead is largest with the fewest labels, and shrinks as the labelled examples come to cover the
# vocabulary. So pre-training pays when labels are scarce and text is plentiful, all the more since
# one run serves many tasks. With every label, we should expect little or no lead here: the labelled
# set would be the whole pre-training text, and even word counts would do well.

# %% [markdown]
# # Part 4: two languages
# ## Exercise 10: a translation batch (about 10 lines)
# Train one MLM on English and on Spanish, and nothing tells it that *file* means *archivo*. XLM's
# **translation language model** (TLM) changes only the input: it joins a sentence to its translation,
# and masks words in both. When the English context does not give a blank away, the model can look
# across at the Spanish. To profit from that, it has to learn which words correspond.
#
# The positions **restart** at 0 for the translation, so that it is numbered as it would be on its
# own, and corresponding words get nearby positions. A third table says which language each token is in.
#
# **By hand.** The sources `[[5, 6], [7]]` and the targets `[[8], [9]]` give
# ```
# tokens    = [[5, 6, SEP, 8, SEP], [7, SEP, 9, SEP, PAD]]
# positions = [[0, 1,   2, 0,   1], [0,   1, 0,   1,   0]]
# languages = [[0, 0,   0, 1,   1], [0,   0, 1,   1,   0]]
# ```

# %%
example_row = {
    "tokens": ["save", "the", "file", "[SEP]", "guarde", "el", "archivo", "[SEP]", "[PAD]"],
    "positions": "012301230",
    "languages": "000011110",
}
show(lm_plots.draw_rows(example_row, 4 * [lm_plots.BLUE] + 4 * [lm_plots.ORANGE] + [lm_plots.GREY]))


# %%
def translation_batch(
    sources: list[list[int]], targets: list[list[int]]
) -> tuple[Tensor, Tensor, Tensor]:
    """Join each source sentence to its translation. Return `(tokens, positions, languages)`.

    `sources` and `targets` each hold B sentences, as non-empty lists of ids. Leave them unchanged.
    Row b of `tokens` is sources[b], `SEP`, targets[b], `SEP`, then `PAD` up to the length L of the
    longest such row. Each `SEP` belongs to the sentence that it ends.
    `positions` counts from 0 in each sentence. `languages` is 0 for the source and 1 for the target.
    Both are 0 at padding. All three are (B, L) int64 tensors on the CPU.
    """
    ### BEGIN SOLUTION
    pairs = list(zip(sources, targets, strict=True))
    length = max(len(source) + len(target) for source, target in pairs) + 2
    tokens, positions, languages = [], [], []
    for source, target in pairs:
        first, second = source + [SEP], target + [SEP]
        spare = length - len(first) - len(second)
        tokens.append(first + second + [PAD] * spare)
        positions.append([*range(len(first)), *range(len(second))] + [0] * spare)
        languages.append([0] * len(first) + [1] * len(second) + [0] * spare)
    return torch.tensor(tokens), torch.tensor(positions), torch.tensor(languages)
    ### END SOLUTION


# %%
check("translation_batch")

# %% [markdown]
# ## Exercise 11: find the translation (about 4 lines)
# If the model has one space for both languages, a sentence's vector should lie nearest to that of
# its translation. But the vectors also record which language they came from, largely as an offset
# that all sentences of that language share. So we **centre** each language by subtracting its own
# mean vector, and then compare directions:
# $$\text{match}(i) = \arg\max_j \; \cos(q_i - \bar q, \; c_j - \bar c), \qquad \cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}.$$
#
# **By hand.** Take the queries $(11, 0)$, $(9, 0)$ and the candidates $(-1, 5)$, $(1, 5)$. As they stand, both
# queries point the same way, and both prefer candidate 1. Centred, the queries are $(1, 0)$, $(-1, 0)$
# and the candidates $(-1, 0)$, $(1, 0)$, so the matches are `[1, 0]`.


# %%
def match_sentences(queries: Tensor, candidates: Tensor) -> Tensor:
    """Return, for each query, the index of the candidate with the highest cosine after centring.

    Shapes: queries is (N, D), candidates is (M, D), and the result is (N,) int64.
    Centre each set on its own mean vector, before any normalising. Several queries may pick the
    same candidate. There are no ties, and no centred vector is zero. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    queries = queries - queries.mean(dim=0)
    candidates = candidates - candidates.mean(dim=0)
    # A query's own length scales its whole row, so it cannot change which candidate wins.
    scores = queries @ candidates.T / candidates.norm(dim=1)  # (N, M)
    return scores.argmax(dim=1)
    ### END SOLUTION


# %%
check("match_sentences")

# %% [markdown]
# ### Experiment: MLM against TLM (about two minutes)
# The text is 14,603 sentences from LibreOffice's help, each with its Spanish translation. Two
# models read the same sentences, as many at a step and for as many steps, with half of the words
# selected. **MLM** sees each sentence alone. **TLM** sees it joined to its translation.
#
# The languages share no word ids, even for words that are spelt alike, so any link between them has
# to be learned. It also means that a word's id already gives its language away, so we need not add
# XLM's language embedding to the encoder, and `languages` goes unused. (XLM-R dropped that embedding too.)
#
# Each model then encodes 1,000 unseen Spanish sentences and their 1,000 English originals, one
# sentence at a time, and your `match_sentences` tries to pair them up. Guessing gets 0.1%.
# **Predict first:** can MLM, which never sees a pair together, do any better?
#
# In a healthy run TLM finds more than half, and MLM about a tenth as many or fewer.

# %%
TWO_LANGUAGES = (*FINE_TUNING, "translation_batch", "match_sentences")
translations = lm_data.load_translations()


def joined_batches(pairs: lm_data.Pairs, size: int) -> Batches:
    sizes = [len(en) + len(es) for en, es in zip(pairs.english, pairs.spanish, strict=True)]
    for rows in lm_data.similar_lengths(sizes, size):
        english, spanish = ([side[row] for row in rows] for side in (pairs.english, pairs.spanish))
        tokens, positions, _ = translation_batch(english, spanish)
        yield tokens, positions


def ended(sentences: list[list[int]]) -> list[list[int]]:
    return [[*sentence, SEP] for sentence in sentences]


def embed(model: MaskedLM, sentences: list[list[int]]) -> Tensor:
    return lm_training.apply(Classifier(model.encoder, nn.Identity()), ended(sentences))


# %%
if check.ready(*TWO_LANGUAGES):
    diets = {
        "MLM": batches_of(ended(translations.train.english + translations.train.spanish), 64),
        "TLM": joined_batches(translations.train, 32),
    }
    bilingual, curves = {}, {}
    for name, diet in diets.items():
        bilingual[name], curves[name] = pretrain(
            name, len(translations.words), diet, budget(3000), mask_prob=0.5, rate=6e-3
        )

# %%
if check.ready(*TWO_LANGUAGES):
    held_out, matches, retrieval = translations.test, {}, {}
    for name, trained in bilingual.items():
        asking, offered = (embed(trained, s[:1000]) for s in (held_out.spanish, held_out.english))
        matches[name] = match_sentences(asking, offered).tolist()
        retrieval[name] = sum(found == row for row, found in enumerate(matches[name])) / 1000
    show(lm_plots.plot_retrieval(curves, retrieval, candidates=1000), "a1_retrieval")
    for row in range(4):
        print(held_out.texts[row][1])
        for name, found in matches.items():
            verdict = "right" if found[row] == row else "wrong"
            print(f"    {name}, {verdict}: {held_out.texts[found[row]][0]}")
else:
    show_reference("a1_retrieval")

# %% [markdown]
# ### Experiment: labels in English, questions in Spanish (a few seconds)
# A shared space lets labels cross languages. We freeze each encoder and fit a linear classifier on
# *English* sentences alone, to say which of four programs they describe: the macro language, the
# spreadsheet, the word processor, or slides and drawings. Then we test it on Spanish.
#
# Many sentences ("Click OK") could be about any of them, so even English scores only about 60%. In
# a healthy run TLM keeps most of that in Spanish, and MLM falls well back towards chance.

# %%
if check.ready(*TWO_LANGUAGES):
    taught, examined = translations.train.about_programs(), translations.test.about_programs()
    transfer: dict[str, dict[str, float]] = {"English": {}, "Spanish": {}}
    for name, trained in bilingual.items():
        features = lm_training.standardise(embed(trained, taught.english))
        probe = lm_training.fit_linear(features, taught.classes, penalty=1e-3)
        for language, side in [("English", examined.english), ("Spanish", examined.spanish)]:
            votes = probe(lm_training.standardise(embed(trained, side)))
            transfer[language][name] = lm_training.balanced_accuracy(votes, examined.classes)
    show(lm_plots.plot_transfer(transfer, chance=1 / 4), "a1_transfer")
else:
    show_reference("a1_transfer")

# %% [markdown]
# Do not conclude that plain MLM can never align languages. Multilingual BERT and XLM-R do it with no
# translations at all, but they are far deeper, read billions of words, and share word pieces between
# languages. At our scale that effect is faint.
#
# ### Question 3: what does the translation buy, and what does it cost?
# (a) Neither loss compares one sentence's vector with another's. Why does TLM bring translations
# together all the same? Point to what the two loss curves show. (b) Joining two sentences of $L$
# tokens changes the cost. By what factor does it change the number of attention scores, and the work
# of the feed-forward layers, compared with encoding both alone? From the first experiment, would
# that matter more for our sentences or for whole documents?

# %% [markdown] tags=["answer"]
# (a) A masked word is often visible in the other language, so reading across lowers the loss: TLM's
# curve ends well below MLM's, though the sentences are the same. The simplest way to read across, for
# thousands of words with one small set of attention weights, is to give corresponding words
# similar vectors, and then their means are similar too. MLM never has both languages in view, so it
# gains nothing by lining them up.
#
# (b) There are $(2L)^2 = 4L^2$ scores in place of $2L^2$: twice as many. The feed-forward layers see the
# same $2L$ tokens, so their work is unchanged. At a few dozen tokens attention costs about as much as
# a feed-forward layer, and it hardly matters. At thousands of tokens the quadratic term dominates both
# time and memory, so the whole cost nearly doubles.

# %% [markdown]
# # Your model in perspective
# You have written the parts that BERT is made of. What separates the two is mostly size: BERT-base
# has 12 blocks of width 768, and read 3.3 billion words where yours read under half a million.
# RoBERTa kept the architecture and did better by training for longer on ten times the text.
# XLM-R did the same for a hundred languages. Mind the logarithmic axis.

# %%
sizes = {
    "yours": sum(weight.numel() for weight in Encoder(len(definitions.words)).parameters()),
    "BERT-base (2018)": 110e6,
    "BERT-large (2018)": 340e6,
    "RoBERTa-large (2019)": 355e6,
    "XLM-R large (2019)": 550e6,
    "T5-11B (2019)": 11e9,
    "GPT-3, left to right (2020)": 175e9,
}
show(lm_plots.plot_sizes(sizes))

# %% [markdown]
# # {{ "Extras" if extra(12, 14) else "More exercises" }}
# {{ "These have checks but no points. " if extra(12, 14) }}Each is one idea from a successor of BERT.
#
# ## Exercise 12: span corruption, from T5 ({{ "extra, " if extra(12) }}about 8 lines)
# A single masked word is often given away by its neighbours: "New [MASK] City". T5 removes whole
# *spans*, and puts one numbered *sentinel* in the place of each. A decoder then writes out only what
# is missing, which is much shorter than the sentence.
#
# **By hand**, with the example from the T5 paper, whose spans are (2, 4) and (8, 9):
# ```
# tokens    Thank you for inviting me to your party last week .
# inputs    Thank you <X> me to your party <Y> week .
# targets   <X> for inviting <Y> last <Z>
# ```


# %%
def corrupt_spans(
    tokens: list[int], spans: Sequence[tuple[int, int]], sentinels: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Return T5's `(inputs, targets)` for one sentence, as lists of ids.

    A span (start, end) covers tokens[start:end]. Spans are in order, non-empty and disjoint.
    In `inputs`, span k is replaced by sentinels[k]. `targets` has each span's sentinel followed by
    its tokens, and closes with the first unused sentinel, even if there are no spans.
    There are more sentinels than spans. Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    inputs, targets, done = [], [], 0
    for k, (start, end) in enumerate(spans):
        inputs += tokens[done:start] + [sentinels[k]]
        targets += [sentinels[k]] + tokens[start:end]
        done = end
    return inputs + tokens[done:], targets + [sentinels[len(spans)]]
    ### END SOLUTION


# %%
check("corrupt_spans")

# %% [markdown]
# ## Exercise 13: text infilling, from BART ({{ "extra, " if extra(13) }}about 5 lines)
# BART also removes spans, but marks each with the same single `[MASK]`, and its decoder writes out the
# whole original sentence. A span may be *empty*, which inserts a mask where nothing is missing. So the
# model has to work out how many words a blank stands for, and the answer may be none.
#
# **By hand.** `A B C D E` with the spans (1, 3) and (4, 4) becomes `A [MASK] D [MASK] E`.


# %%
def infill_spans(tokens: list[int], spans: Sequence[tuple[int, int]], mask_id: int) -> list[int]:
    """Return BART's input for one sentence: `tokens` with each span replaced by one `mask_id`.

    A span (start, end) covers tokens[start:end]. Spans are in order and disjoint. An empty span
    (i, i) puts a mask before tokens[i], or at the end if i is len(tokens).
    Leave the arguments unchanged.
    """
    ### BEGIN SOLUTION
    inputs, done = [], 0
    for start, end in spans:
        inputs += tokens[done:start] + [mask_id]
        done = end
    return inputs + tokens[done:]
    ### END SOLUTION


# %%
check("infill_spans")

# %% [markdown]
# ## Exercise 14: sampling languages, from XLM-R ({{ "extra, " if extra(14) }}about 2 lines)
# The web has hundreds of times more English than Swahili. Sample in proportion, and the model
# hardly sees Swahili. Sample equally, and it learns the little Swahili that there is by heart. XLM-R
# goes between the two. If language $i$ has a share $p_i$ of the text, it is sampled with probability
# $$q_i = \frac{p_i^\alpha}{\sum_j p_j^\alpha}, \qquad \alpha = 0.3.$$
#
# **By hand.** With 900 and 100 sentences and $\alpha = 0.5$, the shares $(0.9, 0.1)$ have square roots
# in the ratio 3 to 1, so $q = (0.75, 0.25)$.


# %%
def language_probabilities(counts: Tensor, alpha: float) -> Tensor:
    """Return the probability of sampling each language, as a (K,) float tensor that sums to 1.

    `counts` is (K,) int64 and positive: the sentences in each language. `alpha` is from 0 to 1.
    """
    ### BEGIN SOLUTION
    weights = (counts / counts.sum()) ** alpha
    return weights / weights.sum()
    ### END SOLUTION


# %%
check("language_probabilities")

# %% [markdown]
# # Before you submit
# Restart the kernel, run all the cells, answer the three questions and save. Then
# `make submit A=a1` writes the file to hand in.
#
# # Further reading
# - Vaswani et al. (2017), *Attention Is All You Need*.
# - Devlin et al. (2019), *BERT: Pre-training of Deep Bidirectional Transformers for Language Understanding*.
# - Liu et al. (2019), *RoBERTa: A Robustly Optimized BERT Pretraining Approach*.
# - Lample and Conneau (2019), *Cross-lingual Language Model Pretraining* (XLM).
# - Conneau et al. (2020), *Unsupervised Cross-lingual Representation Learning at Scale* (XLM-R).
# - Raffel et al. (2020), *Exploring the Limits of Transfer Learning with a Unified Text-to-Text Transformer* (T5).
# - Lewis et al. (2020), *BART: Denoising Sequence-to-Sequence Pre-training for Natural Language Generation, Translation, and Comprehension*.
#
# The definitions are from WordNet 3.0 (Copyright 2006 by Princeton University), and the sentence pairs
# from LibreOffice's help (MPL-2.0). Their licences are in `data/licences/`.
