"""Plumbing for the embedding experiments: tables, batches, a training loop and test questions."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor, nn

from labkit.embedding_data import Graph
from labkit.runtime import budget, device, progress

SOURCE, RELATION, DESTINATION = 0, 1, 2  # the columns of a tensor of edges


def table(rows: int, width: int, scale: float = 0.1) -> nn.Embedding:
    """Return a trainable table of normal draws whose standard deviation is `scale`."""
    embedding = nn.Embedding(rows, width, device=device())
    nn.init.normal_(embedding.weight, std=scale)
    return embedding


def random_ids(high: int, *shape: int) -> Tensor:
    """Draw ids uniformly from 0 to `high` - 1."""
    return torch.randint(high, shape, device=device())


def fit(
    parameters: Iterable[Tensor],
    batch_loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    label: str | None = None,
) -> list[float]:
    """Minimise `batch_loss()` with Adam, lowering the rate linearly to zero. Return the losses."""
    steps = budget(steps)
    optimiser = torch.optim.Adam(parameters, lr=rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    losses = []
    for _ in progress(range(steps), label) if label else range(steps):
        loss = batch_loss()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return losses


class GraphModel(nn.Module):
    """One vector for each node and one for each relation. It holds nothing else."""

    def __init__(self, graph: Graph, width: int = 32) -> None:
        super().__init__()
        self.nodes = table(len(graph.nodes), width)
        self.relations = table(len(graph.relations), width, scale=0.0)

    def forward(self, edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Look up edges (..., 3). Return their source, relation and destination vectors."""
        source, relation, destination = edges.unbind(dim=-1)
        return self.nodes(source), self.relations(relation), self.nodes(destination)


def _by_relation(edges: Tensor) -> list[Tensor]:
    return [edges[edges[:, RELATION] == relation] for relation in edges[:, RELATION].unique()]


def edge_batches(edges: Tensor, chunks: int = 4, size: int = 128) -> Iterator[Tensor]:
    """Yield random batches (chunks, size, 3) for ever. A chunk's edges share one relation."""
    groups = _by_relation(edges)
    shares = torch.tensor([float(len(group)) for group in groups])
    while True:
        chosen = [groups[i] for i in torch.multinomial(shares, chunks, replacement=True).tolist()]
        yield torch.stack([group[random_ids(len(group), size)] for group in chosen])


def link_questions(graph: Graph, edges: Tensor, blank: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield a few edges of one relation at a time, with the true ways to fill column `blank`.

    The edges are (Q, 3). The true answers, from every split, are a (Q, nodes) bool matrix.
    """
    facts = torch.cat([graph.train, graph.validation, graph.test])
    given = SOURCE if blank == DESTINATION else DESTINATION
    for group in _by_relation(edges):
        related = facts[facts[:, RELATION] == group[0, RELATION]]
        # Few enough that scoring them against every node takes tens of megabytes.
        for batch in group.split(8):
            rows, matches = torch.where(batch[:, given, None] == related[:, given])
            known = edges.new_zeros(len(batch), len(graph.nodes), dtype=torch.bool)
            known[rows, related[matches, blank]] = True
            yield batch, known


def slot_counts(graph: Graph, relation: Tensor, blank: int) -> Tensor:
    """Count how often each node fills column `blank` in the training edges of one relation."""
    fillers = graph.train[graph.train[:, RELATION] == relation, blank]
    return fillers.bincount(minlength=len(graph.nodes)).float()


def few_shot_split(classes: Tensor, shots: int, tests: int = 200) -> tuple[Tensor, Tensor]:
    """Draw `shots` ids of each class to learn from, and `tests` others of each to test on."""
    members = (torch.where(classes == label)[0] for label in classes.unique())
    drawn = torch.stack([ids[torch.randperm(len(ids))[: shots + tests]] for ids in members])
    return drawn[:, :shots].flatten(), drawn[:, shots:].flatten()
