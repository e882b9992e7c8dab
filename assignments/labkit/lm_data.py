"""Text for the masked language models: dictionary definitions, and English-Spanish pairs."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.nn.utils.rnn import pad_sequence

from labkit.files import read_table

SPECIALS = ("[PAD]", "[UNK]", "[MASK]", "[SEP]")  # ids 0 to 3 of every vocabulary
NOUN_CLASSES = ("animal", "plant", "food", "body", "person", "location", "artifact", "substance")
PROGRAMS = {"sbasic": 0, "scalc": 1, "swriter": 2, "simpress": 3, "sdraw": 3}
NO_CLASS = -1

Sentence = list[int]


def words_of(text: str) -> list[str]:
    """Split text into lower-case words. A special token, such as [MASK], stays whole."""
    pieces = re.findall(r"\[(?:PAD|UNK|MASK|SEP)\]|[^\W\d_]+", text)
    return [piece if piece in SPECIALS else piece.lower() for piece in pieces]


def _commonest(texts: Iterable[Sequence[str]], count: int) -> list[str]:
    return [word for word, _ in Counter(word for text in texts for word in text).most_common(count)]


def _encode(texts: Iterable[Sequence[str]], words: Sequence[str], first_id: int) -> list[Sentence]:
    ids = {word: index for index, word in enumerate(words, first_id)}
    unknown = SPECIALS.index("[UNK]")
    return [[ids.get(word, unknown) for word in text] for text in texts]


@dataclass(frozen=True)
class Labelled:
    sentences: list[Sentence]
    classes: list[int]

    def sample(self, per_class: int) -> "Labelled":
        """Draw `per_class` examples of each class at random."""
        rows = []
        for wanted in sorted(set(self.classes)):
            members = [row for row, label in enumerate(self.classes) if label == wanted]
            rows += random.sample(members, per_class)
        return Labelled([self.sentences[row] for row in rows], [self.classes[row] for row in rows])


@dataclass(frozen=True)
class Definitions:
    words: list[str]  # words[i] has id i
    train: Labelled
    validation: Labelled
    test: Labelled

    def encode(self, text: str) -> Sentence:
        return _encode([words_of(text)], self.words, 0)[0]


def load_definitions(vocab_size: int = 4000) -> Definitions:
    """Return WordNet's definitions of nouns, cut to 20 words, with their `NOUN_CLASSES`."""
    labels = {f"noun.{name}": label for label, name in enumerate(NOUN_CLASSES)}
    label_of: dict[tuple[str, ...], int] = {}
    for _, kind, _, definition in read_table("glosses.tsv.xz"):
        if kind in labels and len(text := tuple(words_of(definition)[:20])) >= 4:
            label_of.setdefault(text, labels[kind])
    texts = list(label_of)
    random.Random(0).shuffle(texts)

    train: list[tuple[str, ...]] = []
    validation: list[tuple[str, ...]] = []
    test: list[tuple[str, ...]] = []
    seen: Counter[int] = Counter()
    for text in texts:
        seen[label_of[text]] += 1
        rank = seen[label_of[text]]
        (validation if rank <= 125 else test if rank <= 375 else train).append(text)

    words = [*SPECIALS, *_commonest(train, vocab_size - len(SPECIALS))]
    splits = (
        Labelled(_encode(split, words, 0), [label_of[text] for text in split])
        for split in (train, validation, test)
    )
    return Definitions(words, *splits)


@dataclass(frozen=True)
class Pairs:
    english: list[Sentence]
    spanish: list[Sentence]
    classes: list[int]  # which of the `PROGRAMS` the pair is about, or `NO_CLASS`
    texts: list[tuple[str, str]]  # as they were written

    def about_programs(self) -> "Pairs":
        """Return the pairs that have a class."""
        rows = [row for row, label in enumerate(self.classes) if label != NO_CLASS]
        return Pairs(
            [self.english[row] for row in rows],
            [self.spanish[row] for row in rows],
            [self.classes[row] for row in rows],
            [self.texts[row] for row in rows],
        )


@dataclass(frozen=True)
class Translations:
    words: list[str]  # the specials, the English words, then the Spanish words
    train: Pairs
    validation: Pairs
    test: Pairs


def load_translations(words_per_language: int = 1500) -> Translations:
    """Return sentence pairs from LibreOffice's help. The languages share no id but the specials."""
    rows = read_table("help_en_es.tsv.xz")
    english, spanish = (
        _commonest((words_of(row[side]) for row in rows if row[3] == "train"), words_per_language)
        for side in (0, 1)
    )

    def pairs(split: str) -> Pairs:
        chosen = [row for row in rows if row[3] == split]
        random.Random(0).shuffle(chosen)
        return Pairs(
            _encode((words_of(row[0]) for row in chosen), english, len(SPECIALS)),
            _encode((words_of(row[1]) for row in chosen), spanish, len(SPECIALS) + len(english)),
            [PROGRAMS.get(row[2], NO_CLASS) for row in chosen],
            [(row[0], row[1]) for row in chosen],
        )

    words = [*SPECIALS, *english, *spanish]
    return Translations(words, pairs("train"), pairs("validation"), pairs("test"))


def pad(sentences: Iterable[Sentence]) -> torch.Tensor:
    """Stack sentences into a (B, L) tensor, filling up the short ones with [PAD]."""
    return pad_sequence([torch.tensor(sentence) for sentence in sentences], batch_first=True)


def similar_lengths(lengths: Sequence[int], batch_size: int) -> Iterator[list[int]]:
    """Yield batches of row numbers for ever. Rows of like length go together, to save padding."""
    while True:
        rows = sorted(range(len(lengths)), key=lambda row: lengths[row] + 3 * random.random())
        batches = [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]
        random.shuffle(batches)
        yield from batches
