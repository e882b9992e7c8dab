"""Optimisation, baselines and measurements for the masked language models."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from labkit.lm_data import SPECIALS, Sentence, pad


def make_update(model: nn.Module, rate: float, steps: int) -> Callable[[Tensor], float]:
    """Return a function that takes one AdamW step on a loss, and returns the loss's value.

    The learning rate climbs to `rate` over the first 5% of `steps`, then falls to zero.
    """
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.05 * steps), 1 - step / steps)
    )

    def update(loss: Tensor) -> float:
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        return loss.item()

    return update


@torch.no_grad()
def apply(model: nn.Module, sentences: Sequence[Sentence]) -> Tensor:
    """Run a model that gives one row for each sentence. The result is on the CPU."""
    device = next(model.parameters()).device
    batches = pad(sentences).split(256)
    return torch.cat([model(tokens.to(device)).cpu() for tokens in batches])


def balanced_accuracy(logits: Tensor, classes: Sequence[int]) -> float:
    """Return the accuracy on each class, averaged over the classes."""
    truth = torch.tensor(classes)
    right = truth.bincount((logits.argmax(dim=1) == truth).float())
    return (right / truth.bincount()).mean().item()


def fit_linear(features: Tensor, classes: Sequence[int], penalty: float) -> nn.Linear:
    """Fit a logistic regression with an L2 penalty, giving every class the same total weight."""
    truth = torch.tensor(classes)
    counts = truth.bincount()
    criterion = nn.CrossEntropyLoss(weight=1 / counts)
    layer = nn.Linear(features.shape[1], len(counts))
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=50, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = criterion(layer(features), truth) + penalty * layer.weight.square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return layer.requires_grad_(False)


def standardise(features: Tensor) -> Tensor:
    """Give each column of a table mean 0 and variance 1."""
    return nn.functional.batch_norm(features, None, None, training=True)


def _word_counts(sentences: Sequence[Sentence], vocab_size: int) -> Tensor:
    tokens = pad(sentences)
    counts = torch.zeros(len(tokens), vocab_size).scatter_add_(1, tokens, torch.ones(tokens.shape))
    return counts[:, len(SPECIALS) :]


def tf_idf(
    train: Sequence[Sentence], test: Sequence[Sentence], vocab_size: int
) -> tuple[Tensor, Tensor]:
    """Count the words of `train` in both sets of sentences, giving rare words more weight."""
    seen, unseen = _word_counts(train, vocab_size), _word_counts(test, vocab_size)
    known = seen.any(dim=0)
    seen, unseen = seen[:, known], unseen[:, known]
    rarity = 1 + torch.log((1 + len(seen)) / (1 + seen.count_nonzero(dim=0)))
    return nn.functional.normalize(seen * rarity), nn.functional.normalize(unseen * rarity)


def frequency_loss(sentences: Sequence[Sentence]) -> float:
    """Return the loss of the best guess that ignores the context: the entropy of the words."""
    counts = pad(sentences).flatten().bincount()[len(SPECIALS) :]
    return torch.distributions.Categorical(counts / counts.sum()).entropy().item()


def cost(layer: Callable[..., Tensor], *inputs: Tensor) -> tuple[float, float]:
    """Return the milliseconds that a call takes, and the megabytes it keeps for `backward`."""
    kept = {}

    def record(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        layer(*inputs)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        layer(*inputs).sum().item()  # reading a value waits for a GPU to finish
        seconds.append(time.perf_counter() - start)
    return 1e3 * min(seconds), sum(kept.values()) / 1e6
