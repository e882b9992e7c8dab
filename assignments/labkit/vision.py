"""Train and measure the image classifiers of the vision transformer assignment."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit.fashion import load_fashion
from labkit.runtime import device, progress


def load_padded(split: str) -> tuple[Tensor, Tensor]:
    """Return a split on the device, with a black border that makes the images 32 x 32."""
    images, labels = load_fashion(split)
    return F.pad(images, (2, 2, 2, 2)).to(device()), labels.to(device())


def small_cnn() -> nn.Module:
    """Return the baseline: four 3 x 3 convolutions, then the mean over the image."""

    def convolution(before: int, after: int) -> nn.Module:
        layer = nn.Conv2d(before, after, 3, padding=1, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(after), nn.ReLU())

    model = nn.Sequential(
        convolution(1, 16),
        nn.MaxPool2d(2),
        convolution(16, 32),
        nn.MaxPool2d(2),
        convolution(32, 64),
        nn.MaxPool2d(2),
        convolution(64, 64),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def train_classifier(
    model: nn.Module, images: Tensor, labels: Tensor, steps: int, label: str, rate: float = 4e-3
) -> float:
    """Train with AdamW on random batches of 64, and return the last batch's loss.

    The learning rate climbs to `rate` over the first tenth of the steps, then falls to zero.
    """
    model.to(images.device).train()
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / steps, (1 - step / steps) / 0.9, 1)
    )
    for _ in progress(range(steps), label):
        batch = torch.randperm(len(images), device=images.device)[:64]
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
    model.eval()
    return loss.item()


@torch.no_grad()
def percent_correct(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    """Return the model's accuracy, in percent."""
    guesses = torch.cat([model(batch).argmax(dim=1) for batch in images.split(250)])
    return 100 * (guesses == labels).sum().item() / len(labels)


def percent_correct_moved(model: nn.Module, images: Tensor, labels: Tensor, pixels: int) -> float:
    """Return the mean accuracy on the images moved left, right, up and down by `pixels`."""
    moves = {(-pixels, pixels, 0, 0), (pixels, -pixels, 0, 0)}
    moves |= {(0, 0, -pixels, pixels), (0, 0, pixels, -pixels)}
    # Negative padding crops, so each move adds black on one side and cuts the other.
    return sum(percent_correct(model, F.pad(images, move), labels) for move in moves) / len(moves)


@torch.no_grad()
def attention_weights(model: nn.Module, images: Tensor) -> Tensor:
    """Run a ViT and return every layer's attention weights, (layers, B, heads, N, N)."""
    weights = []

    def record(layer: nn.Module, args: tuple, options: dict[str, Any], output: Any) -> None:
        wanted = {"need_weights": True, "average_attn_weights": False}
        weights.append(layer.forward(*args, **options | wanted)[1])

    layers = [layer for layer in model.modules() if isinstance(layer, nn.MultiheadAttention)]
    hooks = [layer.register_forward_hook(record, with_kwargs=True) for layer in layers]
    try:
        model(images)
    finally:
        for hook in hooks:
            hook.remove()
    return torch.stack(weights)


@torch.no_grad()
def milliseconds(layer: Callable[[Tensor], Tensor], x: Tensor) -> float:
    """Return the time of the fastest of five calls of `layer(x)`."""
    best = math.inf
    for _ in range(5):
        start = time.perf_counter()
        layer(x).sum().item()  # Reading a value waits for a GPU to finish.
        best = min(best, time.perf_counter() - start)
    return 1000 * best
