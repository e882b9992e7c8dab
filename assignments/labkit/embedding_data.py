"""The data of the embeddings assignment: a corpus, a graph, tagged texts and page visits."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labkit.files import read_table
from labkit.runtime import device

PAD = 0
MAX_WORDS = 32
WORD_CLASSES = ("animal", "plant", "food", "body", "person", "location", "artifact", "substance")
NODE_CLASSES = ("animal", "plant", "food", "body", "object", "location", "artifact", "substance")


class _Gloss(NamedTuple):
    name: str
    category: str
    topics: str
    definition: str

    @property
    def headword(self) -> str:
        return self.name.rsplit(".", 2)[0]


@cache
def _glosses() -> list[_Gloss]:
    return [_Gloss(*row) for row in read_table("glosses.tsv.xz")]


def _tensor(values: Sequence[object] | np.ndarray) -> Tensor:
    return torch.as_tensor(values, device=device())


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


class Vocabulary:
    """Names, numbered in order."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.index = {name: number for number, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, names: Sequence[str]) -> Tensor:
        """Return the numbers of `names`, which must all be known."""
        if unknown := [name for name in names if name not in self.index]:
            raise ValueError(f"Not in this vocabulary: {unknown}. Its `.names` lists what is.")
        return _tensor([self.index[name] for name in names])

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Return the known words of each text as a row of ids, padded at the end."""
        tokens = np.full((len(texts), MAX_WORDS), PAD, dtype=np.int64)
        for row, text in zip(tokens, texts, strict=True):
            known = [self.index[word] for word in _words(text) if word in self.index][:MAX_WORDS]
            row[: len(known)] = known
        return _tensor(tokens)


def _vocabulary(texts: Sequence[str], min_count: int) -> Vocabulary:
    counts = Counter(word for text in texts for word in _words(text))
    return Vocabulary(["<pad>", *(word for word, n in counts.most_common() if n >= min_count)])


@dataclass(frozen=True)
class Corpus:
    """A dictionary, with each entry (the word, then its definition) as one sentence."""

    words: Vocabulary
    tokens: Tensor  # (sentences, MAX_WORDS)
    counts: Tensor  # (words,), zero for the padding
    nouns: Tensor  # the ids of common nouns whose class is known
    noun_classes: Tensor  # for each of those, an index into WORD_CLASSES

    def subsampled(self, rows: Tensor) -> Tensor:
        """Return those sentences with frequent words dropped at random and the gaps closed."""
        tokens = self.tokens[rows]
        chance = (1e-4 * self.counts.sum() / self.counts[tokens]).sqrt()
        tokens = tokens.where(torch.rand_like(chance) < chance, PAD)
        return tokens.gather(1, (tokens == PAD).int().argsort(dim=1, stable=True))


def load_corpus() -> Corpus:
    glosses = _glosses()
    texts = [f"{gloss.headword} {gloss.definition}" for gloss in glosses]
    words = _vocabulary(texts, min_count=10)
    tokens = words.encode(texts)
    counts = tokens[tokens != PAD].bincount(minlength=len(words)).float()
    categories = {gloss.name: gloss.category.removeprefix("noun.") for gloss in glosses}
    nouns = {
        word: WORD_CLASSES.index(category)
        for word, count in zip(words.names, counts.tolist(), strict=True)
        if count >= 20 and (category := categories.get(f"{word}.n.01")) in WORD_CLASSES
    }
    return Corpus(words, tokens, counts, words.ids(list(nouns)), _tensor(list(nouns.values())))


@dataclass(frozen=True)
class Graph:
    """Facts about concrete nouns. Each split is (edges, 3): source, relation, destination."""

    nodes: Vocabulary
    relations: Vocabulary
    train: Tensor
    validation: Tensor
    test: Tensor
    node_classes: Tensor  # for each node, an index into NODE_CLASSES


def load_graph() -> Graph:
    rows = read_table("graph.tsv.xz")
    nodes = Vocabulary(sorted({row[end] for row in rows for end in (0, 2)}))
    relations = Vocabulary(sorted({row[1] for row in rows}))
    splits = defaultdict(list)
    for source, relation, destination, split in rows:
        edge = nodes.index[source], relations.index[relation], nodes.index[destination]
        splits[split].append(edge)
    categories = {gloss.name: gloss.category.removeprefix("noun.") for gloss in _glosses()}
    classes = _tensor([NODE_CLASSES.index(categories[name]) for name in nodes.names])
    train, validation, test = (_tensor(splits[name]) for name in ("train", "validation", "test"))
    return Graph(nodes, relations, train, validation, test, classes)


@dataclass(frozen=True)
class TaggedTexts:
    tokens: Tensor  # (texts, MAX_WORDS), each with a word or more
    tags: Tensor  # (texts,)


@dataclass(frozen=True)
class Topics:
    """Definitions that belong to one field, such as law or music, tagged with that field."""

    words: Vocabulary
    tags: Vocabulary
    train: TaggedTexts
    validation: TaggedTexts
    test: TaggedTexts


def load_topics() -> Topics:
    # A bracket such as "(law)" would give the tag away.
    tag_of = {
        " ".join(_words(re.sub(r"\(.*?\)", " ", gloss.definition))): gloss.topics
        for gloss in _glosses()
        if gloss.topics not in ("", "terrorism.n.01") and "," not in gloss.topics
    }
    tags = Vocabulary([tag for tag, n in Counter(tag_of.values()).most_common() if n >= 30])
    texts = [text for text, tag in tag_of.items() if tag in tags.index]
    random.Random(0).shuffle(texts)
    validation, test, train = texts[:400], texts[400:1200], texts[1200:]
    words = _vocabulary(train, min_count=1)

    def tagged(split: list[str]) -> TaggedTexts:
        tokens, labels = words.encode(split), tags.ids([tag_of[text] for text in split])
        readable = tokens[:, 0] != PAD
        return TaggedTexts(tokens[readable], labels[readable])

    return Topics(words, tags, tagged(train), tagged(validation), tagged(test))


def drop_words(tokens: Tensor, chance: float) -> Tensor:
    """Turn words into padding at random, sparing any text that would lose them all."""
    dropped = tokens.where(torch.rand(tokens.shape, device=tokens.device) >= chance, PAD)
    return dropped.where((dropped != PAD).any(dim=1, keepdim=True), tokens)


@dataclass(frozen=True)
class Visits:
    """Who visited which areas of microsoft.com in one week of 1998."""

    pages: Vocabulary
    train: Tensor  # (users, pages) bool, with three visits or more in each row
    validation: Tensor  # (users,), one more page that each user visited
    test: Tensor  # (users,), and another

    def train_with(self, pages: Tensor) -> Tensor:
        """Return the training matrix with one more visit for each user."""
        return self.train.scatter(1, pages[:, None], True)


def load_visits() -> Visits:
    users = read_table("msweb.tsv.xz")
    pages = Vocabulary(sorted({page for user in users for page in user}))
    train = np.zeros((len(users), len(pages)), dtype=bool)
    for row, user in zip(train, users, strict=True):
        row[[pages.index[page] for page in user[2:]]] = True
    test, validation = (pages.ids([user[column] for user in users]) for column in (0, 1))
    return Visits(pages, _tensor(train), validation, test)
