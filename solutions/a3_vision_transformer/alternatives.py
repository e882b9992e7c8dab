"""Right answers to the vision transformer assignment, written in other ways."""

import itertools
import math
from functools import reduce

import numpy as np
import torch
import torch.nn.functional as F

from labgrade.catalogue import alternative


@alternative("patchify")
def patchify_pixel_by_pixel(images, patch_size):
    batch, channels, height, width = images.shape
    across = width // patch_size
    out = torch.zeros(batch, height // patch_size * across, channels * patch_size**2)
    for c, y, x in itertools.product(range(channels), range(height), range(width)):
        patch = y // patch_size * across + x // patch_size
        entry = (c * patch_size + y % patch_size) * patch_size + x % patch_size
        out[:, patch, entry] = images[:, c, y, x]
    return out


@alternative("patchify")
def patchify_by_unfold(images, patch_size):
    return F.unfold(images, patch_size, stride=patch_size).mT


@alternative("patchify")
def patchify_by_splitting(images, patch_size):
    strips = images.split(patch_size, dim=2)
    return torch.stack([p.flatten(1) for s in strips for p in s.split(patch_size, dim=3)], dim=1)


@alternative("PatchEmbedding")
class EmbeddingByConvolution:
    def forward(self, images):
        size = self.patch_size
        kernel = self.project.weight.view(-1, images.shape[1], size, size)
        patches = F.conv2d(images, kernel, self.project.bias, stride=size).flatten(2).mT
        first = (self.class_token + self.positions[:, :1]).repeat(len(images), 1, 1)
        return torch.hstack([first, patches + self.positions[:, 1:]])


@alternative("PatchEmbedding")
class EmbeddingByAssignment:
    def forward(self, images):
        tokens = self.positions.double().repeat(len(images), 1, 1)
        for i, patches in enumerate(patchify(images, self.patch_size)):
            tokens[i, 0] += self.class_token[0, 0]
            tokens[i, 1:] += patches.double() @ self.project.weight.double().T + self.project.bias
        return tokens


@alternative("Block")
class BlockFromFormulas:
    def forward(self, x, mask=None):
        def normalise(layer, z):
            centred = z - z.mean(-1, keepdim=True)
            spread = (centred.square().mean(-1, keepdim=True) + layer.eps).sqrt()
            return centred / spread * layer.weight + layer.bias

        x = x.double()
        x = self.attention(normalise(self.norm1, x).float(), mask=mask) + x
        h = normalise(self.norm2, x) @ self.expand.weight.double().T + self.expand.bias
        h = h * (1 + torch.erf(h / math.sqrt(2))) / 2
        return (h @ self.contract.weight.double().T + self.contract.bias + x).float()


@alternative("Block")
class BlockOneSequenceAtATime:
    def forward(self, x, mask=None):
        mlp = torch.nn.Sequential(self.norm2, self.expand, torch.nn.GELU(), self.contract)
        results = []
        for i, tokens in enumerate(x.split(1)):
            own = None if mask is None else mask[i : i + 1]
            tokens = tokens + self.attention(self.norm1(tokens), own)
            results.append(tokens + mlp(tokens))
        return torch.cat(results)


@alternative("ViT")
class ViTAsASequence:
    def forward(self, images):
        return torch.nn.Sequential(self.embedding, *self.blocks, self.norm, self.head)(images)[:, 0]


@alternative("ViT")
class ViTOneImageAtATime:
    def forward(self, images):
        def logits(image):
            tokens = reduce(lambda z, block: block(z, None), self.blocks, self.embedding(image))
            return self.head.weight.double() @ self.norm(tokens)[0, 0].double() + self.head.bias

        return torch.stack([logits(image) for image in images.split(1)])


@alternative("count_parameters")
def count_from_shapes(config):
    d, h, side = config.dim, config.hidden, config.image_size // config.patch_size
    shapes = [(d, config.channels, config.patch_size, config.patch_size), (d,), (d,)]
    shapes += [(side * side + 1, d), (2, d), (config.classes, d), (config.classes,)]
    for _ in range(config.depth):
        shapes += [(4, d), (4, d, d), (4, d), (h, d), (h,), (d, h), (d,)]
    return sum(np.prod(shape) for shape in shapes)


@alternative("count_parameters")
def count_as_a_polynomial(config):
    c = config
    patches = c.image_size**2 / c.patch_size**2
    per_feature = c.channels * c.patch_size**2 + patches + 5 + c.classes
    per_feature += c.depth * (4 * c.dim + 2 * c.hidden + 9)
    return int(c.dim * per_feature + c.depth * c.hidden + c.classes)


@alternative("attention_rollout")
def rollout_renormalised(weights):
    mixing = weights.double().mean(2) + torch.eye(weights.shape[-1], device=weights.device)
    mixing = mixing / mixing.sum(-1, keepdim=True)
    return reduce(torch.bmm, mixing.flip(0))


@alternative("attention_rollout")
def rollout_as_a_residual(weights):
    _, batch, heads, tokens, _ = weights.shape
    flow = torch.eye(tokens).to(weights).expand(batch, -1, -1)
    for layer in weights:
        flow = 0.5 * flow + torch.einsum("bhij,bjk->bik", layer, flow) / (2 * heads)
    return flow


@alternative("attention_rollout")
def rollout_in_numpy(weights):
    mixing = (weights.detach().cpu().numpy().mean(2) + np.eye(weights.shape[-1])) / 2
    return torch.from_numpy(reduce(np.matmul, mixing[::-1])).to(weights)


@alternative("attention_cost")
def cost_product_by_product(height, width, dim, window=None):
    n = window * window if window else height * width
    products = 4 * [(n, dim, dim)] + [(n, dim, n), (n, n, dim)]
    return height * width // n * sum(map(math.prod, products))


@alternative("attention_cost")
def cost_by_recursion(height, width, dim, window=None):
    if window is None:
        return 2 * height * width * dim * (2 * dim + height * width)
    return int(height / window * width / window) * attention_cost(window, window, dim)


@alternative("window_partition")
def partition_by_slicing(x, window):
    return torch.stack(
        [
            image[top : top + window, left : left + window].flatten(0, 1)
            for image in x
            for top in range(0, x.shape[1], window)
            for left in range(0, x.shape[2], window)
        ]
    )


@alternative("window_partition")
def partition_by_unfold(x, window):
    return x.unfold(1, window, window).unfold(2, window, window).flatten(4).flatten(0, 2).mT


@alternative("window_reverse")
def reverse_by_assignment(windows, window, height, width):
    batch = windows.shape[0] * window**2 // (height * width)
    maps = windows.new_zeros(batch, height, width, windows.shape[2])
    corners = itertools.product(range(batch), range(0, height, window), range(0, width, window))
    for tokens, (image, top, left) in zip(windows, corners, strict=True):
        maps[image, top : top + window, left : left + window] = tokens.unflatten(0, (window, -1))
    return maps


@alternative("window_reverse")
def reverse_by_indexing(windows, window, height, width):
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    by_image = windows.unflatten(0, (-1, height * width // window**2))
    which = y // window * (width // window) + x // window
    return by_image[:, which, y % window * window + x % window]


@alternative("shifted_window_mask")
def mask_from_nine_regions(height, width, window, shift):
    regions = torch.zeros(1, height, width, 1)
    rows = itertools.pairwise([0, height - window, height - shift, height])
    columns = itertools.pairwise([0, width - window, width - shift, width])
    for label, ((top, bottom), (left, right)) in enumerate(itertools.product(rows, columns)):
        regions[:, top:bottom, left:right] = label
    labels = window_partition(regions, window).squeeze(-1)
    return (labels.unsqueeze(1) - labels.unsqueeze(2)).abs() < 0.5


@alternative("shifted_window_mask")
def mask_pair_by_pair(height, width, window, shift):
    masks = []
    for top, left in itertools.product(range(0, height, window), range(0, width, window)):
        places = itertools.product(range(top, top + window), range(left, left + window))
        wraps = [((y + shift) // height, (x + shift) // width) for y, x in places]
        masks.append([[one == other for other in wraps] for one in wraps])
    return torch.tensor(masks)


@alternative("attend_in_windows")
def attend_one_image_at_a_time(x, block, window, shift):
    height, width = x.shape[1:3]
    mask = shifted_window_mask(height, width, window, shift).to(x.device) if shift else None
    rows, columns = (torch.arange(height) + shift) % height, (torch.arange(width) + shift) % width
    out = torch.empty_like(x)
    for i, image in enumerate(x):
        windows = block(window_partition(image[rows][:, columns][None], window), mask)
        out[i, rows[:, None], columns] = window_reverse(windows, window, height, width)[0]
    return out


@alternative("attend_in_windows")
def attend_without_rolling(x, block, window, shift):
    def pieces(length):
        borders = sorted({0, length, *range(shift, length, window)})
        return [slice(*ends) for ends in itertools.pairwise(borders)]

    out = torch.zeros_like(x)
    for rows, columns in itertools.product(pieces(x.shape[1]), pieces(x.shape[2])):
        piece = x[:, rows, columns]
        out[:, rows, columns] = block(piece.flatten(1, 2), None).reshape(piece.shape)
    return out


@alternative("PatchMerging")
class MergingByPermute:
    def forward(self, x):
        batch, height, width, dim = x.shape
        groups = x.reshape(batch, height // 2, 2, width // 2, 2, dim).permute(0, 1, 3, 4, 2, 5)
        return self.reduce(self.norm(groups.flatten(3)))


@alternative("PatchMerging")
class MergingGroupByGroup:
    def forward(self, x):
        def merged(i, j):
            group = torch.hstack([x[:, i, j], x[:, i + 1, j], x[:, i, j + 1], x[:, i + 1, j + 1]])
            return self.norm(group).double() @ self.reduce.weight.double().T

        rows, columns = range(0, x.shape[1], 2), range(0, x.shape[2], 2)
        return torch.stack([torch.stack([merged(i, j) for j in columns], 1) for i in rows], 1)


@alternative("patchify")
def patchify_in_float64(images, patch_size):
    return torch.nn.functional.unfold(images.double(), patch_size, stride=patch_size).mT


@alternative("relative_position_index")
def pair_by_pair(window):
    places, side = list(itertools.product(range(window), repeat=2)), 2 * window - 1
    return torch.tensor(
        [[(r - s + window - 1) * side + c - d + window - 1 for s, d in places] for r, c in places]
    )


@alternative("relative_position_index")
def differences_of_one_code(window):
    steps = torch.arange(window)
    code = (steps[:, None] * (2 * window - 1) + steps).flatten()
    return code[:, None] - code + code[-1]
