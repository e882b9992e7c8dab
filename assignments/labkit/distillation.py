"""Models, batching and measurements for the distillation assignment.

Nothing here computes a loss or updates a weight: `train` calls the step that you pass to it.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from labkit.runtime import budget, progress

Step = Callable[[nn.Module, nn.Module, torch.optim.Optimizer, Tensor, Tensor, float, float], float]


def convnet() -> nn.Module:
    """Return a teacher: two convolutions and a wide hidden layer."""
    layers: list[nn.Module] = []
    for before, after, kernel in [(1, 16, 5), (16, 32, 3)]:
        convolution = nn.Conv2d(before, after, kernel, padding=kernel // 2)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    head = [nn.Dropout(0.25), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)]
    model = nn.Sequential(*layers, nn.Flatten(), *head)
    # Pooling on a CPU is much faster in this layout.
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def mlp(width: int = 64) -> nn.Module:
    """Return a student: one hidden layer over the raw pixels."""
    return nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, width), nn.ReLU(), nn.Linear(width, 10))


class StripTransformer(nn.Module):
    """Reads an image from top to bottom, as a sentence of seven strips."""

    def __init__(self, depth: int, width: int = 48) -> None:
        super().__init__()
        self.embed = nn.Conv2d(1, width, kernel_size=(4, 28), stride=4)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True, norm_first=True)
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Flatten(), nn.Linear(7 * width, 10))

    def hidden(self, images: Tensor) -> Tensor:
        """Return the last layer's hidden states, (B, 7, width)."""
        states = self.embed(images).squeeze(3).mT
        for layer in self.layers:
            states = layer(states)
        return states

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.hidden(images))


class Replay(nn.Module):
    """Stands in for a teacher whose logits for the batch are already known."""

    def __init__(self, logits: Tensor) -> None:
        super().__init__()
        self.logits = logits

    def forward(self, images: Tensor) -> Tensor:
        return self.logits


def batches(count: int, size: int) -> Iterator[Tensor]:
    """Yield row numbers for ever, reshuffled on every pass."""
    size = min(size, count)
    while True:
        yield from torch.randperm(count)[: count - count % size].split(size)


def train(
    step: Step,
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    teacher_logits: Tensor | None = None,
    *,
    temperature: float = 1.0,
    alpha: float = 0.0,
    steps: int = 4000,
    rate: float = 5e-3,
    name: str = "training",
) -> nn.Module:
    """Move `model` to the images' device, call `step` on `steps` batches of 64, and return it.

    `teacher_logits` has a row for each image. Leave it out to learn from the labels alone.
    """
    if teacher_logits is None:
        if alpha != 0:
            raise ValueError(f"alpha = {alpha} gives weight to a teacher, so pass teacher_logits.")
        teacher_logits = images.new_zeros(len(images), 10)
    if not len(images) == len(labels) == len(teacher_logits):
        raise ValueError("images, labels and teacher_logits must have the same number of rows.")
    model.to(images.device)
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=images.is_cpu)
    steps = budget(steps)
    for done, rows in zip(progress(range(steps), name), batches(len(images), 64), strict=False):
        warm_up = min(1.0, (done + 1) / (0.05 * steps))
        optimiser.param_groups[0]["lr"] = rate * warm_up * (1 - done / steps)
        replay = Replay(teacher_logits[rows])
        step(model, replay, optimiser, images[rows], labels[rows], temperature, alpha)
    return model


@torch.no_grad()
def predict(model: nn.Module, images: Tensor) -> Tensor:
    """Return the model's logits for every image, (N, 10)."""
    model.eval()
    return torch.cat([model(chunk) for chunk in images.split(250)])


def accuracy(scores: Tensor, labels: Tensor) -> float:
    """Return the percentage of rows whose highest score is at the label."""
    return 100 * (scores.argmax(dim=1) == labels).float().mean().item()


def size(models: Sequence[nn.Module]) -> int:
    """Return how many parameters the models have between them."""
    return sum(parameter.numel() for model in models for parameter in model.parameters())


def latency(models: Sequence[nn.Module], images: Tensor) -> float:
    """Return the milliseconds that it takes to run every model on `images`: the best of 20."""
    best = math.inf
    for _ in range(budget(20)):
        start = time.perf_counter()
        for model in models:
            predict(model, images).cpu()  # fetching the result waits for a GPU to finish
        best = min(best, time.perf_counter() - start)
    return 1000 * best
