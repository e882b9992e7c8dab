"""Right answers, written differently from the reference."""

import math
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from labgrade.catalogue import alternative


@alternative("attention")
def einsum_and_a_large_penalty(query, key, value, is_real):
    scores = torch.einsum("bhqd,bhkd->bhqk", query * query.size(-1) ** -0.5, key)
    scores = scores - 1e9 * (1 - is_real.float()).unsqueeze(1).unsqueeze(2)
    return torch.einsum("bhqk,bhkv->bhqv", F.softmax(scores, -1), value)


@alternative("attention")
def dropping_padded_keys_in_float64(query, key, value, is_real):
    outputs = []
    for q, k, v, real in zip(query.double(), key.double(), value.double(), is_real, strict=True):
        scores = q @ k[:, real].mT / math.sqrt(q.shape[-1])
        weights = torch.exp(scores - scores.amax(-1, keepdim=True))
        outputs.append(weights @ v[:, real] / weights.sum(-1, keepdim=True))
    return torch.stack(outputs).to(query.dtype)


@alternative("MultiHeadAttention")
class OneHeadAtATime:
    def forward(self, x, is_real):
        parts = [f(x)[:, None].chunk(self.heads, -1) for f in (self.query, self.key, self.value)]
        heads = [attention(q, k, v, is_real)[:, 0] for q, k, v in zip(*parts, strict=True)]
        return self.output(torch.cat(heads, dim=-1))


@alternative("MultiHeadAttention")
class WithoutCallingAttention:
    def forward(self, x, is_real):
        q, k, v = (f(x).unflatten(2, (self.heads, -1)) for f in (self.query, self.key, self.value))
        scores = torch.einsum("bihd,bjhd->bjih", q, k) / q.shape[-1] ** 0.5
        scores[~is_real] = torch.finfo(scores.dtype).min
        return self.output(torch.einsum("bjih,bjhd->bihd", scores.softmax(1), v).flatten(2))


@alternative("EncoderBlock")
class LoopOverBranches:
    def forward(self, x, is_real):
        branches = [lambda h: self.self_attention(h, is_real=is_real), self.feed_forward]
        for norm, branch in zip([self.norm1, self.norm2], branches, strict=True):
            x = branch(norm(x)) + x
        return x


@alternative("EncoderBlock")
class CorrectionsSummedFirst:
    def forward(self, x, is_real):
        heard = self.self_attention.forward(self.norm1(x), is_real)
        up, _, down = self.feed_forward
        return x + (heard + down(F.gelu(up(self.norm2(heard + x)))))


@alternative("Encoder")
class IndexingTheTables:
    def forward(self, tokens, positions=None):
        table = self.position_embedding.weight
        places = table[: tokens.size(1)] if positions is None else table[positions]
        x = self.embedding_norm(places + self.token_embedding.weight[tokens])
        for index in range(len(self.blocks)):
            x = self.blocks[index](x, is_real=tokens.bool())
        return self.final_norm(x)


@alternative("Encoder")
class OneSentenceAtATime:
    def forward(self, tokens, positions=None):
        if positions is None:
            positions = torch.ones_like(tokens).cumsum(1) - 1
        states = []
        for row, places in zip(tokens.split(1), positions.split(1), strict=True):
            x = self.embedding_norm(self.token_embedding(row) + self.position_embedding(places))
            for block in self.blocks:
                x = block(x, ~row.eq(PAD))
            states.append(self.final_norm(x))
        return torch.cat(states)


@alternative("mask_tokens")
def loops_with_random(tokens, mask_id, vocab_size, special_ids, mask_prob=0.15):
    inputs, labels = tokens.clone(), torch.full_like(tokens, -100)
    for row in range(tokens.shape[0]):
        for column in range(tokens.shape[1]):
            if tokens[row, column].item() in special_ids or random.random() >= mask_prob:
                continue
            labels[row, column] = tokens[row, column]
            if random.random() < 0.8:
                inputs[row, column] = mask_id
            elif random.random() < 0.5:
                ordinary = [index for index in range(vocab_size) if index not in special_ids]
                inputs[row, column] = random.choice(ordinary)
    return inputs, labels


@alternative("mask_tokens")
def loops_with_torch_and_rejection(tokens, mask_id, vocab_size, special_ids, mask_prob=0.15):
    inputs, labels = tokens.clone(), tokens.clone()
    for row, sentence in enumerate(tokens):
        for column, token in enumerate(sentence):
            if torch.rand(1) > mask_prob or token in list(special_ids):
                labels[row][column] = IGNORE
                continue
            fate = torch.multinomial(torch.tensor([0.1, 0.1, 0.8]), 1)
            if fate > 0:
                inputs[row][column] = mask_id
            while fate == 1 and int(inputs[row][column]) in special_ids:
                inputs[row][column] = torch.randint(vocab_size, ())
    return inputs, labels


@alternative("mask_tokens")
def one_draw_from_unseeded_numpy(tokens, mask_id, vocab_size, special_ids, mask_prob=0.15):
    rng, original, specials = np.random.default_rng(), tokens.numpy(), sorted(special_ids)
    spare = rng.choice(np.setdiff1d(np.arange(vocab_size), specials), original.shape)
    u = np.where(np.isin(original, specials), 1, rng.random(original.shape))
    inputs = np.select([u < 0.1 * mask_prob, u < 0.9 * mask_prob], [spare, mask_id], original)
    return torch.from_numpy(inputs), torch.from_numpy(np.where(u < mask_prob, original, -100))


@alternative("mask_tokens")
def bernoulli_cascade(tokens, mask_id, vocab_size, special_ids, mask_prob=0.15):
    ordinary = torch.ones(vocab_size)
    ordinary[list(special_ids)] = 0
    selected = torch.bernoulli(mask_prob * ordinary[tokens]).bool()
    touched = selected & torch.bernoulli(torch.full(tokens.shape, 0.9)).bool()
    replaced = touched & torch.bernoulli(torch.full(tokens.shape, 1 / 9)).bool()
    inputs = tokens.masked_fill(touched, mask_id)
    if replaced.any():
        inputs[replaced] = torch.multinomial(ordinary, int(replaced.sum()), replacement=True)
    return inputs, tokens.masked_fill(~selected, -100)


@alternative("masked_lm_loss")
def loop_with_logsumexp(logits, labels):
    rows = zip(logits.flatten(0, -2).double(), labels.flatten().tolist(), strict=True)
    losses = [row.logsumexp(0) - row[label] for row, label in rows if label != -100]
    return sum(losses) / len(losses) if losses else torch.tensor(0.0)


@alternative("masked_lm_loss")
def weighted_by_one_hot_labels(logits, labels):
    hot = labels[..., None] == torch.arange(logits.shape[-1])
    shifted = logits - logits.amax(-1, keepdim=True)
    log_probs = shifted - shifted.exp().sum(-1, keepdim=True).log()
    return -(hot * log_probs).sum() / hot.sum().clamp(min=1)


@alternative("MaskedLM")
class AllLogitsFirst:
    def forward(self, inputs, labels, positions=None):
        states = self.encoder(inputs, positions=positions)
        logits = F.linear(states, self.encoder.token_embedding.weight, self.bias)
        return masked_lm_loss(logits, labels), logits[labels >= 0]


@alternative("MaskedLM")
class ByRowAndColumn:
    def forward(self, inputs, labels, positions=None):
        rows, columns = torch.nonzero(labels != -100, as_tuple=True)
        table = self.encoder.token_embedding(torch.arange(len(self.bias)))
        states = self.encoder(inputs, positions)[rows, columns]
        logits = self.bias + torch.einsum("nd,vd->nv", states, table)
        return masked_lm_loss(logits, labels[rows, columns]), logits


@alternative("mean_pool")
def indexing_each_sentence(states, is_real):
    return torch.stack([row[real].mean(0) for row, real in zip(states, is_real, strict=True)])


@alternative("mean_pool")
def as_a_matrix_product(states, is_real):
    weights = F.normalize(is_real.double(), p=1, dim=1)
    return torch.einsum("bl,bld->bd", weights, states.double()).to(states.dtype)


@alternative("Classifier")
class PoolingInline:
    def forward(self, tokens):
        padding = tokens.eq(0).unsqueeze(-1)
        return self.head(self.encoder(tokens).masked_fill(padding, 0).sum(1) / (~padding).sum(1))


@alternative("Classifier")
class EachSentenceAlone:
    def forward(self, tokens):
        vectors = [mean_pool(self.encoder(row, None), row > PAD) for row in tokens.split(1)]
        return torch.cat([self.head(vector) for vector in vectors])


@alternative("translation_batch")
def padded_by_torch(sources, targets):
    rows = []
    for pair in zip(sources, targets, strict=True):
        cells = [
            (token, position, language)
            for language, sentence in enumerate(pair)
            for position, token in enumerate([*sentence, SEP])
        ]
        rows.append(torch.tensor(cells))
    return pad_sequence(rows, batch_first=True).unbind(-1)


@alternative("translation_batch")
def by_comparing_columns(sources, targets):
    starts = torch.tensor([len(source) + 1 for source in sources])[:, None]
    ends = starts + torch.tensor([len(target) + 1 for target in targets])[:, None]
    columns = torch.arange(ends.max())
    real, languages = columns < ends, ((columns >= starts) & (columns < ends)).long()
    tokens = torch.full(real.shape, PAD)
    tokens[real] = torch.tensor(
        [token for a, b in zip(sources, targets, strict=True) for token in (*a, SEP, *b, SEP)]
    )
    return tokens, (columns - starts * languages) * real, languages


@alternative("match_sentences")
def one_query_at_a_time(queries, candidates):
    centred = candidates - candidates.mean(0)
    best = [F.cosine_similarity(q[None], centred).argmax() for q in queries - queries.mean(0)]
    return torch.stack(best)


@alternative("match_sentences")
def nearest_on_the_unit_sphere(queries, candidates):
    a, b = (F.normalize(x.double() - x.double().mean(0)) for x in (queries, candidates))
    return torch.cdist(a, b).argmin(1)


@alternative("corrupt_spans")
def spliced_from_the_right(tokens, spans, sentinels):
    inputs, targets = list(tokens), [sentinels[len(spans)]]
    for k in reversed(range(len(spans))):
        start, end = spans[k]
        targets = [sentinels[k], *inputs[start:end], *targets]
        inputs[start:end] = [sentinels[k]]
    return inputs, targets


@alternative("corrupt_spans")
def token_by_token(tokens, spans, sentinels):
    opening = {start: sentinels[k] for k, (start, _) in enumerate(spans)}
    inputs, targets = [], []
    for i, token in enumerate(tokens):
        if i in opening:
            inputs.append(opening[i])
            targets.append(opening[i])
        is_covered = any(start <= i < end for start, end in spans)
        (targets if is_covered else inputs).append(token)
    return inputs, [*targets, sentinels[len(spans)]]


@alternative("infill_spans")
def masks_spliced_from_the_right(tokens, spans, mask_id):
    inputs = list(tokens)
    for start, end in reversed(spans):
        inputs[start:end] = [mask_id]
    return inputs


@alternative("infill_spans")
def the_last_span_and_then_the_rest(tokens, spans, mask_id):
    if not spans:
        return list(tokens)
    start, end = spans[-1]
    return [*infill_spans(tokens[:start], spans[:-1], mask_id), mask_id, *tokens[end:]]  # noqa: F821


@alternative("language_probabilities")
def softmax_of_the_log_counts(counts, alpha):
    return torch.softmax(alpha * counts.float().log(), dim=0)


@alternative("language_probabilities")
def powers_of_the_counts(counts, alpha):
    return F.normalize(counts.float().pow(alpha), p=1, dim=0)
