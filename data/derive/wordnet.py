"""Derive glosses.tsv.xz and graph.tsv.xz from WordNet 3.0. See data/licences/wordnet.md."""

import gzip
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from packages import debian, write_table

PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}

# WordNet marks most disparagement, ethnic slurs and obscenity with a usage pointer, but not all.
OFFENSIVE_USAGES = {"n06717170", "n06718862", "n07124340"}
OFFENSIVE_WORDING = re.compile(
    r"sexual|derogatory|disparaging|pejorative|ethnic slur|now considered offensive"
    r"|(offensive|obscene|vulgar) (term|name|word|slang)",
    re.IGNORECASE,
)

GRAPH_CLASSES = ("animal", "plant", "food", "body", "location", "object", "artifact", "substance")
RELATIONS = {
    "@": "is_a",
    "@i": "instance_of",
    "#m": "member_of",
    "#p": "part_of",
    "#s": "substance_of",
    ";c": "topic",
    ";r": "region",
}
HELD_OUT_EDGES = 2000

Edge = tuple[str, str, str]


@dataclass(frozen=True)
class Pointer:
    symbol: str
    target: str
    joins_synsets: bool  # the others join single words


@dataclass(frozen=True)
class Synset:
    name: str
    lexicographer_file: str
    pointers: tuple[Pointer, ...]
    definition: str

    def targets(self, symbol: str) -> list[str]:
        return list(dict.fromkeys(p.target for p in self.pointers if p.symbol == symbol))


def records(path: Path) -> list[str]:
    """Return a database file's lines, without the indented licence at its top."""
    return [line for line in path.read_text().splitlines() if not line.startswith(" ")]


def read_pointers(fields: list[str]) -> tuple[Pointer, ...]:
    """Parse a count, followed by that many pointers of four fields each."""
    groups = (fields[1 + 4 * i : 5 + 4 * i] for i in range(int(fields[0])))
    return tuple(
        Pointer(symbol, letter.replace("s", "a") + offset, words == "0000")
        for symbol, offset, letter, words in groups
    )


def read_synsets(root: Path) -> dict[str, Synset]:
    """Return every synset by its id, which is a part-of-speech letter and an offset."""
    manual = gzip.decompress((root / "usr/share/man/man5/lexnames.5WN.gz").read_bytes()).decode()
    lexicographer_files = dict(re.findall(r"^(\d\d)\t(\S+)", manual, re.MULTILINE))
    database = root / "usr/share/wordnet"
    synsets = {}
    for letter, part in PARTS_OF_SPEECH.items():
        index = map(str.split, records(database / f"index.{part}"))
        senses = {fields[0]: fields[-int(fields[2]) :] for fields in index}
        for line in records(database / f"data.{part}"):
            head, gloss = line.split(" | ", 1)
            offset, file_number, _, lemma_count, *fields = head.split()
            lemma = re.sub(r"\(\w+\)$", "", fields[0]).lower()  # adjectives may end in "(p)"
            synsets[letter + offset] = Synset(
                name=f"{lemma}.{letter}.{senses[lemma].index(offset) + 1:02}",
                lexicographer_file=lexicographer_files[file_number],
                pointers=read_pointers(fields[2 * int(lemma_count, 16) :]),
                definition=gloss.split('"')[0].strip(" ;:"),
            )
    return dict(sorted(synsets.items()))


def is_offensive(key: str, synset: Synset) -> bool:
    marked = OFFENSIVE_USAGES & {key, *synset.targets(";u")}
    return bool(marked or OFFENSIVE_WORDING.search(synset.definition))


def gloss_rows(synsets: dict[str, Synset]) -> list[tuple[str, str, str, str]]:
    def topics(synset: Synset) -> str:
        return ",".join(synsets[key].name for key in synset.targets(";c") if key in synsets)

    return [(s.name, s.lexicographer_file, topics(s), s.definition) for s in synsets.values()]


def degrees(edges: list[Edge]) -> Counter[str]:
    return Counter(node for source, _, destination in edges for node in (source, destination))


def graph_edges(synsets: dict[str, Synset]) -> list[Edge]:
    """Return the edges among concrete nouns, pruned until every node has two or more."""
    files = {f"noun.{name}" for name in GRAPH_CLASSES}
    nodes = {key: synset for key, synset in synsets.items() if synset.lexicographer_file in files}
    edges = sorted(
        {
            (synset.name, RELATIONS[p.symbol], nodes[p.target].name)
            for key, synset in nodes.items()
            for p in synset.pointers
            if p.joins_synsets and p.symbol in RELATIONS and p.target in nodes and p.target != key
        }
    )
    while min((degree := degrees(edges)).values()) < 2:
        edges = [edge for edge in edges if degree[edge[0]] > 1 and degree[edge[2]] > 1]
    return edges


def graph_rows(edges: list[Edge]) -> list[tuple[str, str, str, str]]:
    """Hold out edges whose ends stay in training, and which no parallel edge gives away."""
    degree = degrees(edges)
    joins = Counter(frozenset(edge[::2]) for edge in edges)
    held_out: dict[Edge, str] = {}
    shuffled = edges.copy()
    random.Random(0).shuffle(shuffled)
    for edge in shuffled:
        ends = edge[::2]
        if joins[frozenset(ends)] == 1 and all(degree[node] > 1 for node in ends):
            degree.subtract(ends)
            held_out[edge] = "test" if len(held_out) % 2 else "validation"
            if len(held_out) == HELD_OUT_EDGES:
                break
    return [(*edge, held_out.get(edge, "train")) for edge in edges]


def main() -> None:
    everything = read_synsets(debian("wordnet-base"))
    synsets = {key: synset for key, synset in everything.items() if not is_offensive(key, synset)}
    write_table("glosses.tsv.xz", gloss_rows(synsets))
    write_table("graph.tsv.xz", graph_rows(graph_edges(synsets)))


if __name__ == "__main__":
    main()
