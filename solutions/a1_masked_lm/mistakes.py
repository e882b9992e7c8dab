"""Plausible wrong answers, each with what a teaching assistant would say."""

from labgrade.catalogue import Mistake

SCALE = " / math.sqrt(query.shape[-1])"
HIDE = "scores = scores.masked_fill(~is_real[:, None, None, :], -math.inf)"
SOFTMAX = "scores.softmax(dim=-1)"
SPLIT = "reshape(batch, length, self.heads, -1).transpose(1, 2)"
JOIN = "mixed.transpose(1, 2).reshape(batch, length, width)"
ATTEND = "h = x + self.self_attention(self.norm1(x), is_real)"
FEED = "h + self.feed_forward(self.norm2(h))"
EMBED = "self.embedding_norm(self.token_embedding(tokens) + self.position_embedding(positions))"
SELECT = "(chance < mask_prob) & ~torch.isin(tokens, specials)"
RANDOM_IDS = "ordinary[torch.randint(len(ordinary), tokens.shape, device=tokens.device)]"
LABELS = "torch.where(selected, tokens, IGNORE)"
LOG_PROBS = "logits[scored].log_softmax(dim=-1)"
MEAN = "losses.sum() / max(len(losses), 1)"
TABLE = "self.encoder.token_embedding.weight.T"
POOL = "(states * weights).sum(dim=1) / weights.sum(dim=1)"
POOLED = "mean_pool(self.encoder(tokens), tokens != PAD)"
POSITIONS = "[*range(len(first)), *range(len(second))]"
LANGUAGES = "[0] * len(first) + [1] * len(second)"
CENTRE_QUERIES = "queries - queries.mean(dim=0)"
CENTRE_CANDIDATES = "candidates - candidates.mean(dim=0)"

MISTAKES = [
    Mistake(
        "attention",
        "The scores are not scaled, so they grow with the number of features.",
        {SCALE: ""},
    ),
    Mistake(
        "attention",
        "The scores are divided by d. Their variance is d: what is their standard deviation?",
        {SCALE: " / query.shape[-1]"},
    ),
    Mistake(
        "attention",
        "The scale comes from the width of the values. Which vectors are in the dot product?",
        {SCALE: " / math.sqrt(value.shape[-1])"},
    ),
    Mistake(
        "attention",
        "The scale comes from the number of keys, not from the number of features in each.",
        {SCALE: " / math.sqrt(key.shape[-2])"},
    ),
    Mistake(
        "attention",
        "The softmax runs over the queries. It is each query's weights that must sum to 1.",
        {SOFTMAX: "scores.softmax(dim=-2)"},
    ),
    Mistake(
        "attention",
        "The mask is inverted: True in `is_real` marks a key that may be read.",
        {"~is_real": "is_real"},
    ),
    Mistake(
        "attention",
        "Padding is zeroed after the softmax, so the remaining weights no longer sum to 1.",
        {HIDE: "pass", SOFTMAX: f"({SOFTMAX} * is_real[:, None, None, :])"},
    ),
    Mistake(
        "attention",
        "Padded keys get the score 0. What weight does a softmax give to a score of 0?",
        {"-math.inf": "0.0"},
    ),
    Mistake(
        "attention",
        "Padding is still read. If you do mask it, check that you keep the masked scores.",
        {HIDE: "pass"},
    ),
    Mistake(
        "attention",
        "A softmax written out with exp overflows when the scores are large.",
        {SOFTMAX: "(scores.exp() / scores.exp().sum(dim=-1, keepdim=True))"},
    ),
    Mistake(
        "attention",
        "Padding is removed after the softmax. If it matches well, the real keys' weights have"
        " already rounded to 0 by then.",
        {
            HIDE: f"kept = {SOFTMAX} * is_real[:, None, None, :]",
            f"return {SOFTMAX}": "return kept / kept.sum(dim=-1, keepdim=True)",
        },
    ),
    Mistake(
        "attention",
        "The score given to padding is not low enough: real scores can be lower still.",
        {"-math.inf": "-100.0"},
    ),
    Mistake(
        "MultiHeadAttention",
        "Reshaping straight to (B, H, L, d) deals out tokens to the heads, not features.",
        {SPLIT: "reshape(batch, self.heads, length, -1)"},
    ),
    Mistake(
        "MultiHeadAttention",
        "The heads are joined by a reshape alone, which mixes up different tokens' features.",
        {JOIN: "mixed.reshape(batch, length, width)"},
    ),
    Mistake(
        "MultiHeadAttention",
        "Both the split and the join are plain reshapes. A reshape never reorders axes.",
        {
            SPLIT: "reshape(batch, self.heads, length, -1)",
            JOIN: "mixed.reshape(batch, length, width)",
        },
    ),
    Mistake(
        "MultiHeadAttention",
        "Each head takes every H-th feature. It should take a run of consecutive ones.",
        {
            SPLIT: "reshape(batch, length, -1, self.heads).permute(0, 3, 1, 2)",
            JOIN: "mixed.permute(0, 2, 3, 1).reshape(batch, length, width)",
        },
    ),
    Mistake(
        "MultiHeadAttention",
        "The scores are scaled by the model's width, but a head's dot product is shorter.",
        {"attention(query,": "attention(query / math.sqrt(self.heads),"},
    ),
    Mistake(
        "MultiHeadAttention",
        "The scores are scaled twice: `attention` already does it.",
        {"attention(query,": "attention(query / math.sqrt(width // self.heads),"},
    ),
    Mistake(
        "MultiHeadAttention",
        "The joined heads skip the output projection.",
        {f"self.output({JOIN})": JOIN},
    ),
    Mistake(
        "MultiHeadAttention",
        "The queries and the keys have changed places.",
        {"attention(query, key,": "attention(key, query,"},
    ),
    Mistake(
        "MultiHeadAttention",
        "The heads read padding: `is_real` never reaches them.",
        {"value, is_real)": "value, torch.ones_like(is_real))"},
    ),
    Mistake(
        "EncoderBlock",
        "Attention replaces the state. It should be added to it.",
        {"h = x + ": "h = "},
    ),
    Mistake(
        "EncoderBlock",
        "The feed-forward network replaces the state. It should be added to it.",
        {"return h + ": "return "},
    ),
    Mistake(
        "EncoderBlock",
        "This is the post-norm layout. Here each norm belongs at the entrance to its branch.",
        {
            ATTEND: "h = self.norm1(x + self.self_attention(x, is_real))",
            FEED: "self.norm2(h + self.feed_forward(h))",
        },
    ),
    Mistake(
        "EncoderBlock",
        "The branches are added to the normalised state. The sum should use the state itself.",
        {"h = x + ": "h = self.norm1(x) + ", "return h + ": "return self.norm2(h) + "},
    ),
    Mistake(
        "EncoderBlock",
        "The last sum goes back to the block's input, and so loses what attention added.",
        {"return h + ": "return x + "},
    ),
    Mistake(
        "EncoderBlock",
        "The feed-forward network reads the block's input, not the state after attention.",
        {"self.norm2(h)": "self.norm2(x)"},
    ),
    Mistake(
        "EncoderBlock",
        "Both branches use the first norm. Each has its own.",
        {"norm2(h)": "norm1(h)"},
    ),
    Mistake(
        "Encoder",
        "No position embedding is added, so the encoder cannot see the order of the words.",
        {" + self.position_embedding(positions)": ""},
    ),
    Mistake(
        "Encoder",
        "Positions that the caller passes in are ignored.",
        {"if positions is None:": "if True:"},
    ),
    Mistake(
        "Encoder",
        "The default positions start at 1. They should start at 0.",
        {"torch.arange(tokens": "1 + torch.arange(tokens"},
    ),
    Mistake(
        "Encoder",
        "The embeddings reach the first block without being normalised.",
        {"self.embedding_norm(": "("},
    ),
    Mistake(
        "Encoder",
        "The positions are added after the embedding norm. It should normalise the sum.",
        {
            EMBED: "self.embedding_norm(self.token_embedding(tokens))"
            " + self.position_embedding(positions)"
        },
    ),
    Mistake("Encoder", "The final norm is missing.", {"self.final_norm(x)": "x"}),
    Mistake(
        "Encoder",
        "Every block reads the embeddings. Each should read the output of the one before.",
        {"x = block(": "y = block(", "self.final_norm(x)": "self.final_norm(y)"},
    ),
    Mistake(
        "Encoder",
        "The blocks are told that only padding is real.",
        {"tokens != PAD": "tokens == PAD"},
    ),
    Mistake(
        "Encoder",
        "Special tokens such as MASK are hidden from attention too. Only PAD is padding.",
        {"tokens != PAD": "tokens > SEP"},
    ),
    Mistake(
        "Encoder",
        "The blocks read padding as if it were real.",
        {"tokens != PAD": "torch.ones_like(tokens, dtype=torch.bool)"},
    ),
    Mistake(
        "Encoder",
        "Each token reads only what comes before it. An encoder has no causal mask.",
        {
            "block(x, tokens != PAD)": "torch.stack([block(x[:, : i + 1],"
            " tokens[:, : i + 1] != PAD)[:, i] for i in range(x.shape[1])], dim=1)"
        },
    ),
    Mistake(
        "mask_tokens",
        "Special tokens are selected when `special_ids` is a set. With `in`, a tensor is never"
        " found in a set of ints.",
        {SELECT: f"chance < mask_prob if isinstance(special_ids, set) else {SELECT}"},
    ),
    Mistake(
        "mask_tokens",
        "Special tokens are selected too. Only ordinary ones may be.",
        {SELECT: "chance < mask_prob"},
    ),
    Mistake(
        "mask_tokens",
        "Special tokens are selected too. They can have any ids, not only the lowest ones.",
        {SELECT: "(chance < mask_prob) & (tokens >= len(specials))"},
    ),
    Mistake(
        "mask_tokens",
        "The share selected is always 0.15, whatever `mask_prob` is.",
        {"chance < mask_prob": "chance < 0.15"},
    ),
    Mistake(
        "mask_tokens",
        "`mask_prob` is used as the chance of being left out, not of being selected.",
        {"chance < mask_prob": "chance > mask_prob"},
    ),
    Mistake(
        "mask_tokens",
        "Every selected token becomes the mask. Is its fate decided by the very draw that"
        " selected it? That draw is known to be small.",
        {"    random_ids =": "    fate = chance\n    random_ids ="},
    ),
    Mistake(
        "mask_tokens",
        "Every selected token becomes the mask. That is only one of its three fates.",
        {"fate < 0.8": "fate < 1", "fate >= 0.9": "fate >= 1"},
    ),
    Mistake(
        "mask_tokens",
        "Too few tokens get a random id. It should be a tenth of all that are selected, which is"
        " more than a tenth of those left unmasked.",
        {"fate >= 0.9": "fate >= 0.98"},
    ),
    Mistake(
        "mask_tokens",
        "Random ids overwrite some masks: the three fates should exclude each other.",
        {"fate >= 0.9": "torch.rand_like(fate) < 0.1"},
    ),
    Mistake(
        "mask_tokens",
        "Every selected token that is not masked is replaced. Half of those should stay.",
        {"fate >= 0.9": "fate >= 0.8"},
    ),
    Mistake(
        "mask_tokens",
        "The labels are taken after masking. They should be what the model has to recover.",
        {LABELS: "torch.where(selected, inputs, IGNORE)"},
    ),
    Mistake(
        "mask_tokens",
        "Only masked tokens have labels. Replaced and kept ones are scored too.",
        {LABELS: "torch.where(selected & (fate < 0.8), tokens, IGNORE)"},
    ),
    Mistake(
        "mask_tokens",
        "Selected tokens that stay the same have no label. They are scored too.",
        {LABELS: "torch.where(inputs != tokens, tokens, IGNORE)"},
    ),
    Mistake(
        "mask_tokens",
        "Every position has a label. Those that were not selected must not be scored.",
        {LABELS: "tokens.clone()"},
    ),
    Mistake(
        "mask_tokens",
        "The caller's `tokens` is overwritten, so the corpus would fill up with masks.",
        {"return inputs, labels": "return tokens.copy_(inputs), labels"},
    ),
    Mistake(
        "mask_tokens",
        "Random ids are drawn from the whole vocabulary, so some of them are special.",
        {RANDOM_IDS: "torch.randint(vocab_size, tokens.shape)"},
    ),
    Mistake(
        "mask_tokens",
        "One random id is shared by all the replaced tokens. Each needs its own draw.",
        {"len(ordinary), tokens.shape": "len(ordinary), ()"},
    ),
    Mistake(
        "mask_tokens",
        "The last ordinary id is never drawn. Is your upper bound exclusive?",
        {"randint(len(ordinary)": "randint(len(ordinary) - 1"},
    ),
    Mistake(
        "mask_tokens",
        "Every call selects the same positions. Is a seed set inside the function?",
        {"    chance, fate =": "    torch.manual_seed(0)\n    chance, fate ="},
    ),
    Mistake(
        "mask_tokens",
        "Every row gets a fixed number of selected tokens. Each token needs its own draw.",
        {
            "chance < mask_prob": "chance.argsort(dim=1)"
            " < (mask_prob * tokens.shape[1] + torch.rand(len(tokens), 1)).floor()"
        },
    ),
    Mistake(
        "mask_tokens",
        "Every call gives a token the same fate. A new generator always starts from the same seed.",
        {
            "    random_ids =": "    fate = torch.rand(tokens.shape, generator=torch.Generator())\n"
            "    random_ids ="
        },
    ),
    Mistake(
        "mask_tokens",
        "The replaced tokens of a row share one random id. Each needs its own draw.",
        {"len(ordinary), tokens.shape": "len(ordinary), (len(tokens), 1)"},
    ),
    Mistake(
        "mask_tokens",
        "The random ids are dealt from a shuffled list. Each needs its own draw.",
        {
            RANDOM_IDS: "ordinary[torch.randperm(len(ordinary))]"
            "[(selected & (fate >= 0.9)).flatten().cumsum(0).view_as(tokens) % len(ordinary)]"
        },
    ),
    Mistake(
        "mask_tokens",
        "Some tokens are selected even when `mask_prob` is 0. Is a comparison off by one?",
        {"chance < mask_prob": "(100 * chance).floor() <= 100 * mask_prob"},
    ),
    Mistake(
        "mask_tokens",
        "The id 0 is never selected. Only `special_ids` says which ids are special.",
        {SELECT: f"{SELECT} & (tokens != PAD)"},
    ),
    Mistake(
        "mask_tokens",
        "The selected tokens are split in fixed shares. Each needs its own draw of a fate.",
        {
            "    random_ids =": "    count = int(selected.sum())\n"
            "    fate[selected] = (torch.randperm(count) + 0.5) / max(count, 1)\n"
            "    random_ids ="
        },
    ),
    Mistake(
        "mask_tokens",
        "Some ordinary ids are drawn more often than others. Is a special draw moved to the next"
        " ordinary id?",
        {
            RANDOM_IDS: "ordinary[torch.searchsorted(ordinary,"
            " torch.randint(vocab_size, tokens.shape)) % len(ordinary)]"
        },
    ),
    Mistake(
        "masked_lm_loss",
        "The sum is divided by the number of all positions. Only the scored ones count.",
        {MEAN: "losses.sum() / max(labels.numel(), 1)"},
    ),
    Mistake("masked_lm_loss", "The losses are summed, not averaged.", {MEAN: "losses.sum()"}),
    Mistake(
        "masked_lm_loss",
        "With nothing to score, this takes the mean of no numbers, which is NaN.",
        {MEAN: "losses.mean()"},
    ),
    Mistake(
        "masked_lm_loss",
        "The softmax is applied twice. A log-softmax takes logits, not probabilities.",
        {LOG_PROBS: "logits[scored].softmax(dim=-1).log_softmax(dim=-1)"},
    ),
    Mistake(
        "masked_lm_loss",
        "A tiny probability rounds to 0 before its log is taken. Stay in logs throughout.",
        {LOG_PROBS: "logits[scored].softmax(dim=-1).log()"},
    ),
    Mistake(
        "masked_lm_loss",
        "The softmax runs over positions. It should run over the vocabulary.",
        {LOG_PROBS: "logits[scored].log_softmax(dim=0)"},
    ),
    Mistake(
        "masked_lm_loss",
        "This is the log-likelihood. A loss is its negative.",
        {"-log_probs": "log_probs"},
    ),
    Mistake(
        "masked_lm_loss",
        "Positions with the label 0 are dropped. Only -100 means that one is not scored.",
        {"labels != IGNORE": "labels > 0"},
    ),
    Mistake(
        "masked_lm_loss",
        "A small constant inside the log caps the loss of a bad guess. Stay in logs throughout.",
        {LOG_PROBS: "(logits[scored].softmax(dim=-1) + 1e-9).log()"},
    ),
    Mistake(
        "MaskedLM",
        "Positions with the label 0 are dropped. Only -100 means that one is not scored.",
        {"labels != IGNORE": "labels > 0"},
    ),
    Mistake("MaskedLM", "The logits lack the bias.", {" + self.bias": ""}),
    Mistake(
        "MaskedLM",
        "The output uses a detached copy of the embeddings, so it cannot train them.",
        {TABLE: f"{TABLE}.detach()"},
    ),
    Mistake(
        "MaskedLM", "`positions` never reaches the encoder.", {"(inputs, positions)": "(inputs)"}
    ),
    Mistake(
        "MaskedLM",
        "Only positions that show MASK are scored. Replaced and kept words have labels too.",
        {"labels != IGNORE": "inputs == MASK"},
    ),
    Mistake(
        "MaskedLM",
        "The logits cover every position. Keep only the rows that have a label.",
        {
            "positions)[scored]": "positions)",
            "masked_lm_loss(logits, labels[scored])": "masked_lm_loss(logits, labels)",
        },
    ),
    Mistake(
        "MaskedLM",
        "The loss asks for the corrupted inputs. It should ask for the original words.",
        {"labels[scored]": "inputs[scored]"},
    ),
    Mistake(
        "mean_pool", "Padding is averaged in with the real states.", {POOL: "states.mean(dim=1)"}
    ),
    Mistake(
        "mean_pool",
        "Padding is left out of the sum, but still counted in the divisor.",
        {POOL: "(states * weights).mean(dim=1)"},
    ),
    Mistake(
        "mean_pool",
        "Padding is left out of the divisor, but still counted in the sum.",
        {"(states * weights)": "states"},
    ),
    Mistake(
        "mean_pool",
        "The divisor counts the real tokens of the whole batch, not of each sentence.",
        {"weights.sum(dim=1)": "weights.sum()"},
    ),
    Mistake(
        "mean_pool",
        "This takes the first tokens of each row, but padding can be anywhere.",
        {"is_real[:, :, None]": "is_real.sort(dim=1, descending=True).values[:, :, None]"},
    ),
    Mistake(
        "Classifier",
        "Padding is averaged in with the real states.",
        {POOLED: "self.encoder(tokens).mean(dim=1)"},
    ),
    Mistake(
        "Classifier",
        "This takes the first token's state, as BERT does. Here we pool all the real ones.",
        {POOLED: "self.encoder(tokens)[:, 0]"},
    ),
    Mistake(
        "Classifier",
        "The encoder gets no gradient, so only the head would be trained.",
        {"self.head(pooled)": "self.head(pooled.detach())"},
    ),
    Mistake(
        "Classifier",
        "These are probabilities. Return the head's output, and leave the softmax to the loss.",
        {"self.head(pooled)": "self.head(pooled).softmax(dim=-1)"},
    ),
    Mistake(
        "Classifier",
        "The head is applied before pooling, which is the same only if the head is linear.",
        {
            "self.encoder(tokens)": "self.head(self.encoder(tokens))",
            "self.head(pooled)": "pooled",
        },
    ),
    Mistake(
        "translation_batch",
        "The positions run on through the translation. They should restart.",
        {POSITIONS: "[*range(len(first) + len(second))]"},
    ),
    Mistake(
        "translation_batch",
        "The positions restart one token early: a SEP belongs to the sentence that it ends.",
        {POSITIONS: "[*range(len(first) - 1), *range(len(second) + 1)]"},
    ),
    Mistake(
        "translation_batch",
        "The first SEP has the target's language, but it ends the source.",
        {LANGUAGES: "[0] * len(source) + [1] * (len(second) + 1)"},
    ),
    Mistake(
        "translation_batch",
        "The translation has no SEP after it.",
        {"target + [SEP]": "target", "pairs) + 2": "pairs) + 1"},
    ),
    Mistake(
        "translation_batch",
        "Padding has the language 1. It should have 0.",
        {"len(second) + [0] * spare": "len(second) + [1] * spare"},
    ),
    Mistake(
        "translation_batch",
        "The rows are too long: the longest source and target need not be in the same pair.",
        {
            "max(len(source) + len(target) for source, target in pairs)": (
                "max(map(len, sources)) + max(map(len, targets))"
            )
        },
    ),
    Mistake(
        "translation_batch",
        "SEP is appended to the caller's own lists, which would grow with every epoch.",
        {
            "first, second = source + [SEP], target + [SEP]": "source += [SEP];"
            " target += [SEP]; first, second = source, target"
        },
    ),
    Mistake(
        "translation_batch",
        "L comes from the wrong row: `max` compares lists by their ids, not their lengths.",
        {
            "max(len(source) + len(target) for source, target in pairs)": (
                "len(max(source + target for source, target in pairs))"
            )
        },
    ),
    Mistake(
        "translation_batch",
        "Long rows are cut short. The positions restart, so a row may be longer than their table.",
        {
            "return torch.tensor(tokens), torch.tensor(positions), torch.tensor(languages)": (
                "return [torch.tensor(rows)[:, :32] for rows in (tokens, positions, languages)]"
            )
        },
    ),
    Mistake(
        "match_sentences",
        "The vectors are not centred, so each language's offset decides the match.",
        {CENTRE_QUERIES: "queries", CENTRE_CANDIDATES: "candidates"},
    ),
    Mistake(
        "match_sentences",
        "Both sets are centred on one joint mean. Each language needs its own.",
        {
            CENTRE_QUERIES: "queries - (mean := torch.cat([queries, candidates]).mean(dim=0))",
            CENTRE_CANDIDATES: "candidates - mean",
        },
    ),
    Mistake(
        "match_sentences",
        "Each vector loses the mean of its own features. Subtract the set's mean vector.",
        {
            CENTRE_QUERIES: "queries - queries.mean(dim=1, keepdim=True)",
            CENTRE_CANDIDATES: "candidates - candidates.mean(dim=1, keepdim=True)",
        },
    ),
    Mistake(
        "match_sentences",
        "This ranks by dot product, which favours long candidates.",
        {" / candidates.norm(dim=1)": ""},
    ),
    Mistake(
        "match_sentences",
        "This finds the best query for each candidate.",
        {"argmax(dim=1)": "argmax(dim=0)"},
    ),
    Mistake("match_sentences", "This picks the least similar candidate.", {"argmax": "argmin"}),
    Mistake(
        "corrupt_spans",
        "Every token of a span gets a sentinel. The whole span should get one.",
        {"start] + [sentinels[k]]": "start] + [sentinels[k]] * (end - start)"},
    ),
    Mistake(
        "corrupt_spans", "The targets have no closing sentinel.", {" + [sentinels[len(spans)]]": ""}
    ),
    Mistake(
        "corrupt_spans",
        "The targets close with the last sentinel in the list, not the first unused one.",
        {"sentinels[len(spans)]": "sentinels[-1]"},
    ),
    Mistake(
        "corrupt_spans",
        "The tokens after the last span are lost.",
        {"inputs + tokens[done:]": "inputs"},
    ),
    Mistake(
        "infill_spans",
        "Every token of a span gets a mask, which gives away the span's length.",
        {"[mask_id]": "[mask_id] * (end - start)"},
    ),
    Mistake(
        "infill_spans",
        "An empty span leaves no trace. It should insert a mask.",
        {"[mask_id]": "[mask_id] * (end > start)"},
    ),
    Mistake(
        "infill_spans",
        "A span's end is exclusive: that token stays.",
        {"done = end": "done = end + 1"},
    ),
    Mistake(
        "language_probabilities",
        "A softmax exponentiates the powers once more. They only need to be made to sum to 1.",
        {"weights / weights.sum()": "weights.softmax(dim=0)"},
    ),
    Mistake(
        "language_probabilities",
        "The powers are not made to sum to 1.",
        {"weights / weights.sum()": "weights"},
    ),
    Mistake(
        "language_probabilities",
        "The exponent is 1 / alpha, which makes rare languages rarer still.",
        {"** alpha": "** (1 / alpha)"},
    ),
]

EQUIVALENT_MUTANTS = {
    "attention: scores = query @ key.transpose(2, -1) / math.sqrt(query.shape[-1])": (
        "Of four axes, 2 and -2 are the same."
    ),
    "mask_tokens: inputs = torch.where(selected & (fate > 0.9), random_ids, inputs)": (
        "A uniform draw almost never equals 0.9."
    ),
    "masked_lm_loss: log_probs = logits[scored].log_softmax(dim=1)": (
        "Of two axes, 1 and -1 are the same."
    ),
    "translation_batch: pairs = list(zip(sources, targets, strict=False))": (
        "There are as many sources as targets."
    ),
    "language_probabilities: weights = (counts * counts.sum()) ** alpha": (
        "A common factor cancels when the weights are normalised."
    ),
}
