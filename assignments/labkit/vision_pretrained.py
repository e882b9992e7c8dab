"""Fetch Google's ViT-B/16 and rename its weights for the notebook's ViT."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from labkit.fashion import load_fashion

MODEL = "google/vit-base-patch16-224"
# The first logits that transformers gives for `check_image()`. A slow test keeps them true.
PUBLISHED_LOGITS = (-0.325027, -0.985603, -0.400892, -0.464412, -0.00795, -2.061465, -1.146958)


class Unavailable(Exception):
    """The checkpoint cannot be had. The message tells the student why."""


def fetch_checkpoint() -> tuple[dict[str, Tensor], list[str]]:
    """Return the weights, as a state dict for the notebook's ViT, and the 1,000 class names."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file
    except ImportError as error:
        raise Unavailable(
            "This step needs two more packages: pip install huggingface_hub safetensors"
        ) from error
    try:
        config = Path(hf_hub_download(MODEL, "config.json"))
        weights = hf_hub_download(MODEL, "model.safetensors")
    except Exception as error:  # The client's network errors have no common base class.
        raise Unavailable(
            f"Could not download {MODEL} ({type(error).__name__}). Are you offline? "
            "Run this cell again when you are connected, or skip it: it carries no points."
        ) from error
    names = json.loads(config.read_text(encoding="utf-8"))["id2label"]
    return rename(load_file(weights)), [names[str(i)].split(",")[0] for i in range(len(names))]


def rename(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give the checkpoint's tensors the names and shapes that the notebook's ViT has."""
    state = {
        "embedding.class_token": published["vit.embeddings.cls_token"],
        "embedding.positions": published["vit.embeddings.position_embeddings"],
    }
    layers = {
        "embedding.project": "vit.embeddings.patch_embeddings.projection",
        "norm": "vit.layernorm",
        "head": "classifier",
    }
    for i in range(sum(name.endswith("layernorm_before.weight") for name in published)):
        ours, theirs = f"blocks.{i}", f"vit.encoder.layer.{i}"
        layers |= {
            f"{ours}.norm1": f"{theirs}.layernorm_before",
            f"{ours}.attention.layer.out_proj": f"{theirs}.attention.output.dense",
            f"{ours}.norm2": f"{theirs}.layernorm_after",
            f"{ours}.expand": f"{theirs}.intermediate.dense",
            f"{ours}.contract": f"{theirs}.output.dense",
        }
        for kind in ("weight", "bias"):
            parts = [f"{theirs}.attention.attention.{p}.{kind}" for p in ("query", "key", "value")]
            state[f"{ours}.attention.layer.in_proj_{kind}"] = torch.cat(
                [published[part] for part in parts]
            )
    for ours, theirs in layers.items():
        for kind in ("weight", "bias"):
            state[f"{ours}.{kind}"] = published[f"{theirs}.{kind}"]
    # The checkpoint keeps the patch projection as a convolution's kernel, (D, C, P, P).
    state["embedding.project.weight"] = state["embedding.project.weight"].flatten(1)
    return state


def check_image() -> Tensor:
    """Return a (1, 3, 224, 224) input that no image decoder or resampler has had a say in."""
    image = load_fashion("test")[0][:1]
    return 2 * torch.kron(image, torch.ones(1, 3, 8, 8)) - 1


def photograph() -> Tensor:
    """Return matplotlib's public-domain portrait of Grace Hopper, (1, 3, 224, 224) in [-1, 1]."""
    from matplotlib.cbook import get_sample_data
    from PIL import Image

    with Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False))) as photo:
        pixels = np.array(photo.resize((224, 224)))
    return torch.from_numpy(pixels).movedim(-1, 0)[None] / 127.5 - 1
