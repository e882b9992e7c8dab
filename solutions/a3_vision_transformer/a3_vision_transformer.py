# %% [markdown]
# # Assignment 3: vision transformers
#
# A convolution is built on two beliefs about images. **Locality:** a pixel has most to do with
# its neighbours. **Translation equivariance:** move the input, and the features move with it.
# A transformer believes neither. It takes a set of tokens and lets each one look at every other,
# so whatever it comes to know about two dimensions, it has to learn from data.
#
# You will build the Vision Transformer (ViT; Dosovitskiy et al., 2021), exactly enough that
# Google's published weights run in your code. Then you will build the parts of Swin (Liu et al.,
# 2021), which brings locality back to escape the quadratic cost of attention. Last, you will
# train both beside a CNN and measure what those two beliefs are worth.
#
# | Part | Exercises | Points |
# | --- | --- | --- |
# | The Vision Transformer | 1 to 6 | {{ points(1, 6) }} |
# | Windows | 7 to {{ 12 if points(13) == "0" else 13 }} | {{ points(7, 13) }} |
# | Three models side by side | experiments | |
#
# **How to work.** Fill in a stub, run its cell, then run the `check` cell under it. The checks are
# the public tests, worth {{ public }} of the {{ total }} points. The hidden tests use other inputs, and ask nothing
# that this notebook does not state. Staff mark the three written questions. An experiment whose
# exercises do not pass yet shows the reference solution's plot. All the experiments together take
# about three minutes on a laptop's CPU, and use a GPU if there is one.
#
# Loops pass the tests, but the experiments call your code thousands of times, so look for a way
# without loops over images, pixels or tokens. No test minds float32 or float64, but in the
# experiments your parts feed each other, so keep the dtype and the device that you were given.
# `torch.zeros` and `torch.eye` make float32 on the CPU unless told otherwise. Assignment 1 is not
# needed: attention is given here.
#
# **Letters.** $B$ images in a batch, $C$ channels, $H \times W$ pixels or tokens, patches of side
# $P$, $N$ tokens in a sequence, $D$ features in a token, windows of side $M$. *Reading order* means
# left to right, then top to bottom.

# %% tags=["setup"]
from labgrade import checker

check = checker("a3_vision_transformer")

# %%
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from labkit import vision, vision_pictures, vision_plots, vision_pretrained
from labkit.fashion import CLASSES
from labkit.plots import show, show_reference
from labkit.runtime import budget, device, seed_everything

# %% [markdown]
# # Part 1: the Vision Transformer
#
# The data is Fashion-MNIST (Zalando Research): grey photographs of ten kinds of clothing. We pad
# them from 28 × 28 to 32 × 32, so that we can later move them by two pixels and lose nothing.

# %%
train_images, train_labels = vision.load_padded("train")  # (12000, 1, 32, 32), (12000,)
test_images, test_labels = vision.load_padded("test")  # (2000, 1, 32, 32), (2000,)
show(vision_pictures.draw_patches(train_images[9, 0].cpu()))

# %% [markdown]
# ## Exercise 1: cut an image into patches (about 4 lines)
#
# With a token for each pixel, a 224 × 224 photograph would be 50,176 tokens, and attention would
# compare 2.5 billion pairs. ViT cuts the image into $P \times P$ patches and treats each as a word:
#
# $$N = \frac{H}{P} \cdot \frac{W}{P} \text{ patches, each a vector of } C P^2 \text{ numbers.}$$
#
# With $P = 16$ the photograph is 196 tokens.
#
# **By hand.** Two channels of 2 × 4 pixels, with $P = 2$, give two patches of eight numbers:
#
# ```
# channel 0      channel 1
# 0 1 | 2 3       8  9 | 10 11          patch 0:  0 1 4 5   8  9 12 13
# 4 5 | 6 7      12 13 | 14 15          patch 1:  2 3 6 7  10 11 14 15
# ```
#
# `reshape` never changes the order of the numbers. On its own it gives the right shape and the
# wrong patches: `0 1 2 3 4 5 6 7` here. It can split an axis in two, or join neighbouring axes;
# `permute` changes the order of axes. Ask which axes say *which patch*, and which say *where in it*.


# %%
def patchify(images: Tensor, patch_size: int) -> Tensor:
    """Cut images into square patches that do not overlap, and flatten each patch.

    `images` is (B, C, H, W), of floats. H and W may differ; both are multiples of P = `patch_size`.
    The result is (B, H/P * W/P, C*P*P), with the patches in reading order. Inside a patch the order
    is channel, then row, then column (the column changes fastest), as a Conv2d weight flattens.
    Gradients flow back to `images`. Leave `images` unchanged.
    """
    ### BEGIN SOLUTION
    batch, channels, height, width = images.shape
    rows, columns = height // patch_size, width // patch_size
    grid = images.reshape(batch, channels, rows, patch_size, columns, patch_size)
    patches = grid.permute(0, 2, 4, 1, 3, 5)  # (B, rows, columns, C, P, P)
    return patches.reshape(batch, rows * columns, -1)
    ### END SOLUTION


# %%
check("patchify")

# %% [markdown]
# ## Exercise 2: embed the patches (about 3 lines)
#
# One linear layer, shared by all patches, turns each patch $x_i$ into $D$ features. Two things are
# still missing. The model needs a place to collect its answer, so a learned **class token** $c$ goes
# in front, the same for every image. And attention ignores order, so each of the $N + 1$ places
# has a learned **position embedding** $p_i$ added to it:
#
# $$z = [\,c + p_0,\;\; E x_0 + b + p_1,\;\; \dots,\;\; E x_{N-1} + b + p_N\,].$$
#
# **By hand.** With $D = 1$, two patches that project to 5 and 7, $c = 1$ and $p = (0.1, 0.2, 0.3)$,
# the tokens are $(1.1, 5.2, 7.3)$.
#
# `Config` holds every size of a ViT. Its defaults are those of ViT-B/16: "base", with $P = 16$.

# %%
show(vision_pictures.draw_tokens())


# %%
@dataclass(frozen=True)
class Config:
    image_size: int = 224  # the side of the square image
    patch_size: int = 16  # P
    channels: int = 3  # C
    dim: int = 768  # D
    depth: int = 12  # the number of blocks
    heads: int = 12
    hidden: int = 3072  # the features inside a block's MLP
    classes: int = 1000
    eps: float = 1e-5  # of the layer norms


# %%
class PatchEmbedding(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        patches = (config.image_size // config.patch_size) ** 2
        self.patch_size = config.patch_size
        self.project = nn.Linear(config.channels * config.patch_size**2, config.dim)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, config.dim))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + patches, config.dim))

    def forward(self, images: Tensor) -> Tensor:
        """Turn (B, C, H, W) images into (B, 1 + N, D) tokens.

        The class token comes first, then the projected patches in `patchify`'s order. Every token,
        the class token too, has its position embedding added. Gradients reach every parameter.
        """
        ### BEGIN SOLUTION
        patches = self.project(patchify(images, self.patch_size))  # (B, N, D)
        first = self.class_token.expand(len(images), -1, -1)  # (B, 1, D)
        return torch.cat([first, patches], dim=1) + self.positions
        ### END SOLUTION


# %%
check("PatchEmbedding")

# %% [markdown]
# ## Exercise 3: the pre-norm block (about 2 lines)
#
# A block has two steps. In attention, tokens exchange information; in the MLP, each token works on
# what it has gathered. Each step reads a *normalised copy* of the tokens and adds its result to
# the tokens themselves:
#
# $$y = x + \operatorname{attention}(\operatorname{LN}_1(x)), \qquad
#   z = y + W_2 \operatorname{GELU}(W_1 \operatorname{LN}_2(y) + b_1) + b_2.$$
#
# The original transformer normalised after each sum ("post-norm"). With pre-norm, nothing stands
# on the path from input to output, so gradients reach the first of many blocks intact.
#
# **By hand.** Take the token $x = (1, 5)$, which normalises to $(-1, 1)$. Suppose attention returns
# its input and the MLP returns zero. Then $z = y = (0, 6)$. Post-norm would give $(-1, 1)$.
#
# Attention is given: it is PyTorch's layer with a simpler call. Its mask is for Part 2.


# %%
class SelfAttention(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.layer = nn.MultiheadAttention(dim, heads, batch_first=True)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map (B, N, D) to (B, N, D). `mask` is (B, N, N) bool: True where i may attend to j."""
        # PyTorch's layer wants the opposite, True for a forbidden pair, and a copy for each head.
        forbidden = None if mask is None else ~mask.repeat_interleave(self.layer.num_heads, dim=0)
        return self.layer(x, x, x, attn_mask=forbidden, need_weights=False)[0]


# %%
class Block(nn.Module):
    def __init__(self, dim: int, heads: int, hidden: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(dim, eps)
        self.attention = SelfAttention(dim, heads)
        self.norm2 = nn.LayerNorm(dim, eps)
        self.expand = nn.Linear(dim, hidden)  # W1 and b1
        self.contract = nn.Linear(hidden, dim)  # W2 and b2

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Apply attention and then the MLP to `x`, (B, N, D), each as a pre-norm residual step.

        Pass `mask` on to `self.attention` as it is. The activation is the exact GELU, which `F.gelu`
        gives by default. There is no dropout. The result is (B, N, D), and gradients flow along both
        branches of each sum. Leave `x` unchanged. Do not use `nn.TransformerEncoderLayer`.
        """
        ### BEGIN SOLUTION
        y = x + self.attention(self.norm1(x), mask)
        return y + self.contract(F.gelu(self.expand(self.norm2(y))))
        ### END SOLUTION


# %%
check("Block")

# %% [markdown]
# ## Exercise 4: the whole ViT (about 4 lines)
#
# Embed the image, run the blocks in order, and read the answer from the class token, which starts
# out knowing nothing of the image and learns about it only through attention. Pre-norm blocks never
# normalise what they pass on, so one last layer norm comes before the linear head:
#
# $$z^{(0)} = \operatorname{embed}(x), \qquad z^{(\ell)} = \operatorname{block}_\ell(z^{(\ell-1)}),
#   \qquad \text{logits} = \operatorname{head}\big(\operatorname{LN}(z^{(L)}_0)\big).$$
#
# **By hand.** Follow the shapes of eight photographs through ViT-B/16: (8, 3, 224, 224) is embedded
# as (8, 197, 768), which each block keeps. The class tokens are (8, 768), and the logits (8, 1000).


# %%
class ViT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embedding = PatchEmbedding(config)
        self.blocks = nn.ModuleList(
            Block(config.dim, config.heads, config.hidden, config.eps) for _ in range(config.depth)
        )
        self.norm = nn.LayerNorm(config.dim, config.eps)
        self.head = nn.Linear(config.dim, config.classes)

    def forward(self, images: Tensor) -> Tensor:
        """Return the logits, (B, classes), of (B, C, H, W) images. Apply no softmax.

        The head sees the class token alone, after the last norm. Gradients reach every parameter.
        """
        ### BEGIN SOLUTION
        tokens = self.embedding(images)  # (B, 1 + N, D)
        for block in self.blocks:
            tokens = block(tokens)
        return self.head(self.norm(tokens[:, 0]))
        ### END SOLUTION


# %%
check("ViT")

# %% [markdown]
# ### Experiment: train your ViT (about 15 seconds)
#
# Our ViT is ViT-B in miniature: 16 patches, 3 blocks, 48 features. Before any long run, make sure
# that a model can memorise one batch: its loss should fall from $\ln 10 = 2.3$ to under 0.05. Then
# train a fresh one on all 12,000 images. A healthy test accuracy is about 85%.
#
# The picture has a tile for each patch, which shows how that patch's position embedding correlates
# with each of the 16. They began as noise, and nobody told the model that the patches form a grid.
# Has it worked that out?

# %%
SMALL = Config(32, patch_size=8, channels=1, dim=48, depth=3, heads=3, hidden=96, classes=10)
STEPS = budget(1000)
test_set = test_images[: budget(2000, 100)], test_labels[: budget(2000, 100)]
VIT_PARTS = ("patchify", "PatchEmbedding", "Block", "ViT")

if check.ready(*VIT_PARTS):
    seed_everything()
    one_batch = train_images[:16], train_labels[:16]
    memorised_loss = vision.train_classifier(ViT(SMALL), *one_batch, budget(150), "one batch")
    print(f"Loss on the memorised batch: {memorised_loss:.3f}")

    small_vit = ViT(SMALL)
    vision.train_classifier(small_vit, train_images, train_labels, STEPS, "ViT")
    print(f"Test accuracy: {vision.percent_correct(small_vit, *test_set):.1f}%")
    show(vision_plots.plot_positions(small_vit.embedding.positions[0, 1:]), "a3_positions")
else:
    show_reference("a3_positions")

# %% [markdown]
# Has the model found the grid? At this scale, hardly: expect a patchwork, with at most faint
# likenesses between neighbours or mirror images. The last section has the same picture for a ViT
# that saw 14 million images, and there every tile knows its row and its column.

# %% [markdown]
# Those embeddings are *all* that a ViT knows about where a patch lies. To see it, exchange the top
# and bottom halves of some images, which only reorders their patches. With its position embeddings
# set to zero, the model should give the same logits as before, up to rounding.

# %%
if check.ready(*VIT_PARTS):
    blind_vit = ViT(SMALL).to(device())
    blind_vit.load_state_dict(small_vit.state_dict())
    nn.init.zeros_(blind_vit.embedding.positions)
    upright = test_images[:100]
    exchanged = torch.cat([upright[:, :, 16:], upright[:, :, :16]], dim=2)
    logit_change = {}
    for name, vit in {"with positions": small_vit, "without": blind_vit}.items():
        logit_change[name] = (vit(upright) - vit(exchanged)).abs().max().item()
        print(f"Largest change in a logit, {name}: {logit_change[name]:.5f}")

# %% [markdown]
# ## Exercise 5: count the parameters (about 7 lines)
#
# How much memory will a model need, and which size should you cut? You can tell before you build
# it. Go through the `__init__` methods above with these rules:
#
# | Layer | Parameters |
# | --- | --- |
# | `nn.Linear(m, n)` | $mn$ weights and $n$ biases |
# | `nn.LayerNorm(D)` | $D$ gains and $D$ biases |
# | `SelfAttention(D, heads)` | four `nn.Linear(D, D)`, for queries, keys, values and output, however many heads share them |
#
# **By hand.** Take 4 × 4 images with one channel, $P = 2$, $D = 2$, one block with 3 hidden features,
# and 5 classes. The embedding has 10 + 2 + 10 = 22 parameters, the block 4 + 24 + 4 + 9 + 8 = 49,
# the last norm 4 and the head 15. That makes 90.


# %%
def count_parameters(config: Config) -> int:
    """Return the number of scalar parameters in `ViT(config)`, as an int.

    Use arithmetic on the fields of `config`, and build no model or layer. `image_size` is a
    multiple of `patch_size`, and `hidden` can be any size.
    """
    ### BEGIN SOLUTION
    dim, hidden = config.dim, config.hidden
    tokens = 1 + (config.image_size // config.patch_size) ** 2
    projection = (config.channels * config.patch_size**2 + 1) * dim
    embedding = projection + dim + tokens * dim
    norm = 2 * dim
    attention = 4 * (dim + 1) * dim
    mlp = (dim + 1) * hidden + (hidden + 1) * dim
    head = (dim + 1) * config.classes
    return embedding + config.depth * (2 * norm + attention + mlp) + norm + head
    ### END SOLUTION


# %%
check("count_parameters")

# %% [markdown]
# ### Experiment: the published sizes (a second)
#
# On PyTorch's `meta` device a tensor has a shape and no storage, so we can build even ViT-H, whose
# weights fill 2.5 GB, for nothing. Both columns should read 86,567,656 for B/16, 304,326,632 for
# L/16 and 632,045,800 for H/14. The paper lists 307M for ViT-L, which fits L/32. Notice that L/32
# has *more* parameters than L/16, although it has a quarter of the patches to work on.

# %%
PUBLISHED = {
    "ViT-B/16": Config(),
    "ViT-L/16": Config(dim=1024, depth=24, heads=16, hidden=4096),
    "ViT-L/32": Config(patch_size=32, dim=1024, depth=24, heads=16, hidden=4096),
    "ViT-H/14": Config(patch_size=14, dim=1280, depth=32, heads=16, hidden=5120),
}

if check.ready("count_parameters"):
    built = {}
    print(f"{'your formula':>24}{'the model':>14}")
    for name, sizes in PUBLISHED.items():
        with torch.device("meta"):
            built[name] = sum(parameter.numel() for parameter in ViT(sizes).parameters())
        print(f"{name:10}{count_parameters(sizes):14,}{built[name]:14,}")

# %% [markdown]
# ## Exercise 6: where does the model look? (about 6 lines)
#
# Row $i$ of an attention matrix says how much token $i$ takes from each token. The last layer's
# matrix is a poor guide to the image, because by then every token is a mixture of all the patches.
# **Attention rollout** (Abnar and Zuidema, 2020) follows the mixing back to the input. Let $A_\ell$
# be the mean of layer $\ell$'s heads. The residual connection also lets each token keep itself,
# which rollout counts as half of the flow:
#
# $$\tilde A_\ell = \tfrac12 (A_\ell + I), \qquad R = \tilde A_L \cdots \tilde A_2 \, \tilde A_1.$$
#
# $R_{ij}$ estimates how much of output token $i$ came from input token $j$. Its rows still sum to 1.
#
# **By hand.** Two tokens. In the first layer both attend to token 1, and in the second to token 0:
#
# $$A_1 = \begin{pmatrix} 0 & 1 \\ 0 & 1 \end{pmatrix}, \quad
#   A_2 = \begin{pmatrix} 1 & 0 \\ 1 & 0 \end{pmatrix}, \quad
#   R = \begin{pmatrix} 1 & 0 \\ 0.5 & 0.5 \end{pmatrix} \begin{pmatrix} 0.5 & 0.5 \\ 0 & 1 \end{pmatrix}
#     = \begin{pmatrix} 0.5 & 0.5 \\ 0.25 & 0.75 \end{pmatrix}.$$


# %%
def attention_rollout(weights: Tensor) -> Tensor:
    """Return the rollout R, (B, N, N), of the attention weights of L >= 1 layers.

    `weights` is (L, B, heads, N, N), first layer first, and each of its rows sums to 1.
    Create any new tensor on the device of `weights`. Leave `weights` unchanged.
    """
    ### BEGIN SOLUTION
    identity = torch.eye(weights.shape[-1], dtype=weights.dtype, device=weights.device)
    rollout = identity
    for layer in weights:
        mixing = (layer.mean(dim=1) + identity) / 2  # (B, N, N)
        rollout = mixing @ rollout
    return rollout
    ### END SOLUTION


# %%
check("attention_rollout")

# %% [markdown]
# ### Experiment: attention maps (a second)
#
# Row 0 of the rollout is the class token's: how much of the verdict came from each patch. Brighter
# is more, and each title is the model's guess. With 16 patches the maps are coarse, but they should
# change with the garment. Rollout ignores the values and the MLPs, so take a map as a hint of what
# the model used, and not as proof.

# %%
if check.ready(*VIT_PARTS, "attention_rollout"):
    examples = test_images[:10]
    maps = attention_rollout(vision.attention_weights(small_vit, examples))[:, 0, 1:]  # (10, 16)
    guesses = [CLASSES[guess] for guess in small_vit(examples).argmax(dim=1).tolist()]
    show(vision_plots.plot_attention(examples, maps, guesses), "a3_attention")
else:
    show_reference("a3_attention")

# %% [markdown]
# # Part 2: windows
#
# Large patches are enough to name an object, but to outline it you need small ones, and then there
# are thousands of tokens. Swin keeps its tokens as a map, (B, H, W, D), with the features last, and
# lets each attend only within its own $M \times M$ **window**. From here on $H$ and $W$ count tokens.
#
# ## Exercise 7: the cost of attention (about 3 lines)
#
# Count multiplications. The product of an $a \times b$ matrix and a $b \times c$ matrix takes $abc$
# of them. Attention over one sequence of $n$ tokens does six products:
#
# | Step | Product |
# | --- | --- |
# | queries, keys, values and output | four times $(n \times D)(D \times D)$ |
# | scores | $(n \times D)(D \times n)$ |
# | weighted sum of the values | $(n \times n)(n \times D)$ |
#
# Heads share out the $D$ features, so their number changes nothing. Global attention treats the map
# as one sequence. Windowed attention treats each window as a sequence of its own.
#
# **By hand.** A 4 × 4 map with $D = 3$ is one sequence of 16 tokens, which costs 576 + 768 + 768 =
# 2,112. With $M = 2$ it is four sequences of 4 tokens. Each costs 144 + 48 + 48 = 240, so 960 in all.


# %%
def attention_cost(height: int, width: int, dim: int, window: int | None = None) -> int:
    """Return the multiplications, as an int, of one attention layer on a height x width map.

    Each token has `dim` features. Attention is global if `window` is None. Otherwise it stays inside
    windows of `window` x `window` tokens, and `window` divides both sides of the map. Count only the
    six products of the table, and no additions, biases, scaling or softmax.
    """
    ### BEGIN SOLUTION
    tokens = height * width
    seen = tokens if window is None else window**2  # by each token
    return 4 * tokens * dim**2 + 2 * tokens * seen * dim
    ### END SOLUTION


# %%
check("attention_cost")

# %% [markdown]
# ## Exercise 8: cut a map into windows (about 4 lines)
#
# Attention never mixes the sequences of a batch. So windows need no new layer: make each window a
# sequence in a larger batch, and use the `Block` that you have. This is close to `patchify`, but the
# features are last, and a window's tokens stay separate tokens.
#
# **By hand.** One 2 × 4 map of tokens `a` to `h`, with $M = 2$:
#
# ```
# a b | c d          window 0:  a b e f
# e f | g h          window 1:  c d g h
# ```

# %%
show(vision_pictures.draw_windows())


# %%
def window_partition(x: Tensor, window: int) -> Tensor:
    """Cut maps, (B, H, W, D), into windows, (B * H/M * W/M, M*M, D), where M = `window`.

    H and W may differ; both are multiples of M. All the windows of image 0 come first, in reading
    order, then those of image 1, and so on. The tokens inside a window are in reading order too.
    Gradients flow back to `x`. Leave `x` unchanged.
    """
    ### BEGIN SOLUTION
    batch, height, width, dim = x.shape
    grid = x.reshape(batch, height // window, window, width // window, window, dim)
    windows = grid.permute(0, 1, 3, 2, 4, 5)  # (B, rows, columns, M, M, D)
    return windows.reshape(-1, window * window, dim)
    ### END SOLUTION


# %%
check("window_partition")

# %% [markdown]
# ### Experiment: global against windowed attention (a few seconds)
#
# We run one attention layer on maps from 8 × 8 to 96 × 96, whole and in windows of 8 × 8, and set
# your count beside the clock. Both axes are logarithmic, so a cost that grows as $N^k$ is a line of
# slope $k$. **Predict** both slopes.

# %%
if check.ready("attention_cost", "window_partition"):
    timed_layer = SelfAttention(dim=32, heads=2).to(device())
    counted: dict[str, dict[int, float]] = {"global": {}, "8 × 8 windows": {}}
    timed: dict[str, dict[int, float]] = {"global": {}, "8 × 8 windows": {}}
    for side in (8, 16, 32, 64, 96)[: budget(5)]:
        token_map = torch.randn(1, side, side, 32, device=device())
        for name, size, sequences in (
            ("global", None, token_map.flatten(1, 2)),
            ("8 × 8 windows", 8, window_partition(token_map, 8)),
        ):
            counted[name][side**2] = attention_cost(side, side, 32, size)
            timed[name][side**2] = vision.milliseconds(timed_layer, sequences)
    show(vision_plots.plot_costs(counted, timed), "a3_cost")
else:
    show_reference("a3_cost")

# %% [markdown]
# On a CPU the largest map should be tens of times faster in windows. On small maps, and for longer
# on a GPU, the clock shows mostly the overhead of a call.

# %% [markdown]
# ### Question 1: when do windows pay?
#
# Use your formula for two layers at 224 pixels: ViT-B/16 (14 × 14 tokens, $D = 768$) and the first
# stage of Swin-T (56 × 56 tokens, $D = 96$). By what factor do 7 × 7 windows cut the cost of each?
# At what number of tokens, in terms of $D$, does the quadratic part of global attention overtake the
# linear part, and how does that explain the two factors?

# %% [markdown] tags=["answer"]
# For ViT-B/16, global attention takes 521 million multiplications and windows 477 million, a factor
# of only 1.09. For Swin-T's first stage it is 2,004 million against 145 million, a factor of 13.8.
# The quadratic part $2N^2D$ overtakes the projections' $4ND^2$ at $N = 2D$, and windows shrink only
# the quadratic part. ViT-B has $N = 196$, far below $2D = 1{,}536$, so its cost is nearly all in the
# projections. Swin's first stage has $N = 3{,}136$, far above $2D = 192$.

# %% [markdown]
# ## Exercise 9: put the windows back (about 4 lines)
#
# After attention the windows must become a map again. Their shape does not tell you the map's: six
# windows could be 2 × 3 or 3 × 2, or two images of three. So you are given $H$ and $W$, and $B$
# follows from them.
#
# **By hand.** The windows `a b e f` and `c d g h`, with $M = 2$, make different maps:
#
# ```
# H = 2, W = 4:   a b c d          H = 4, W = 2:   a b
#                 e f g h                          e f
#                                                  c d
#                                                  g h
# ```


# %%
def window_reverse(windows: Tensor, window: int, height: int, width: int) -> Tensor:
    """Undo `window_partition`: turn (B * H/M * W/M, M*M, D) into (B, H, W, D).

    M is `window`, H is `height` and W is `width`. Gradients flow back to `windows`.
    Leave `windows` unchanged.
    """
    ### BEGIN SOLUTION
    rows, columns, dim = height // window, width // window, windows.shape[-1]
    grid = windows.reshape(-1, rows, columns, window, window, dim)
    maps = grid.permute(0, 1, 3, 2, 4, 5)  # (B, rows, M, columns, M, D)
    return maps.reshape(-1, height, width, dim)
    ### END SOLUTION


# %%
check("window_reverse")

# %% [markdown]
# ## Exercise 10: the mask for shifted windows (about 5 lines)
#
# If every block used the same windows, nothing would ever cross a border. So every second block
# moves the borders down and right by $s$ tokens. That leaves windows of several sizes along the
# edges (middle picture), which do not fit in one batch.
#
# Swin's trick is to keep the borders where they were and **roll** the map up and left by $s$. The top
# $s$ rows wrap round to the bottom, and the left $s$ columns to the right (right picture). All the
# windows are whole again, but some now hold pieces from opposite edges of the image. A mask keeps
# those apart: **two tokens of a window may attend to each other if they have the same colour**, that is, if
# they agree on whether their row wrapped, and also on whether their column wrapped.

# %%
show(vision_pictures.draw_shift())

# %% [markdown]
# **By hand.** A 4 × 4 map with $M = 2$ and $s = 1$. After the roll, `r` marks a token whose row
# wrapped, `c` one whose column wrapped, and `x` one where both did. In the masks, 1 is True.
#
# ```
# . . | . c        window 0     window 1     window 2     window 3
# . . | . c        . . . .      . c . c      . . r r      . c r x
# ----+----
# . . | . c        1 1 1 1      1 0 1 0      1 1 0 0      1 0 0 0
# r r | r x        1 1 1 1      0 1 0 1      1 1 0 0      0 1 0 0
#                  1 1 1 1      1 0 1 0      0 0 1 1      0 0 1 0
#                  1 1 1 1      0 1 0 1      0 0 1 1      0 0 0 1
# ```
#
# You already have a function that sorts the entries of a map into windows.


# %%
def shifted_window_mask(height: int, width: int, window: int, shift: int) -> Tensor:
    """Say which tokens may attend to which, in the windows of a map rolled up and left by `shift`.

    The result is a bool tensor on the CPU, (H/M * W/M, M*M, M*M), for one image. Entry [w, i, j] is
    True if token i of window w may attend to token j of that window. Windows and tokens are those of
    the rolled map, in `window_partition`'s order. H = `height` and W = `width` may differ; both are
    multiples of M = `window`. 0 <= `shift` < M, and with a shift of 0 nothing wraps.
    """
    ### BEGIN SOLUTION
    row_wrapped = torch.arange(height) >= height - shift
    column_wrapped = torch.arange(width) >= width - shift
    regions = 2.0 * row_wrapped[:, None] + column_wrapped  # (H, W): a number for each colour
    labels = window_partition(regions[None, :, :, None], window)  # (windows, M*M, 1)
    return labels == labels.transpose(1, 2)
    ### END SOLUTION


# %%
check("shifted_window_mask")

# %% [markdown]
# Here are the masks of the 8 × 8 map in the picture above. Find the lone pink token in window 3.

# %%
if check.ready("shifted_window_mask"):
    show(vision_pictures.draw_masks(shifted_window_mask(8, 8, 4, 1)), "a3_masks")
else:
    show_reference("a3_masks")

# %% [markdown]
# ## Exercise 11: run a block in shifted windows (about 6 lines)
#
# Now join the last three exercises: roll the map, cut it into windows, run a block on them under the
# mask, rebuild the map, and roll it back so that every token ends where it began. A Swin block is no
# more than this around your `Block`, since norms, sums and the MLP treat each token by itself.
#
# `torch.roll` moves entries towards higher indices when its shift is positive, and wraps them round.
# The mask is for one image, but the batch of windows holds $B$ images, one after another.
#
# **By hand.** Follow one row, with $M = 3$ and $s = 1$. A capital is a token after the block.
#
# ```
# start        a b c   d e f
# roll         b c d | e f a
# block        B C D | E F A
# roll back    A B C   D E F
# ```
#
# `b`, `c` and `d` see each other, across the old border. `e` and `f` see each other, and `a` only itself.


# %%
def attend_in_windows(x: Tensor, block: Callable[..., Tensor], window: int, shift: int) -> Tensor:
    """Run `block` inside the shifted windows of `x`, (B, H, W, D). The result has that shape too.

    Call `block(windows, mask)`: it takes S sequences, (S, M*M, D), with a bool mask for each,
    (S, M*M, M*M), and returns (S, M*M, D). Use what it returns as it is, with no further residual.
    A mask of None allows every pair, and may stand in for one that is all True.
    The windows are those of `x` rolled up and left by `shift`, where 0 <= `shift` < M = `window`.
    Move the mask to the device of `x`. Gradients flow back to `x`. Leave `x` unchanged.
    """
    ### BEGIN SOLUTION
    batch, height, width, _ = x.shape
    mask = shifted_window_mask(height, width, window, shift).to(x.device)
    rolled = x.roll((-shift, -shift), dims=(1, 2))
    windows = block(window_partition(rolled, window), mask.repeat(batch, 1, 1))
    return window_reverse(windows, window, height, width).roll((shift, shift), dims=(1, 2))
    ### END SOLUTION


# %%
check("attend_in_windows")

# %% [markdown]
# ### Experiment: how far can a token see? (a second)
#
# An output token depends on an input token if the gradient between them is not zero. We pick one
# token of a 16 × 16 map and find what it depends on after one to four blocks with 4 × 4 windows:
# first with fixed windows, then with a shift of 2 in every second block. **Predict** both rows.

# %%
WINDOW_PARTS = ("window_partition", "window_reverse", "shifted_window_mask", "attend_in_windows")

if check.ready("Block", *WINDOW_PARTS):
    seed_everything()
    untrained_block = Block(dim=8, heads=2, hidden=16).to(device())
    reach: dict[str, list[Tensor]] = {"fixed": [], "shifted": []}
    for name, shifts in {"fixed": (0, 0, 0, 0), "shifted": (0, 2, 0, 2)}.items():
        source = mixed = torch.randn(1, 16, 16, 8, device=device(), requires_grad=True)
        for amount in shifts:
            mixed = attend_in_windows(mixed, untrained_block, 4, amount)
            (slope,) = torch.autograd.grad(mixed[0, 7, 7, 0], source, retain_graph=True)
            reach[name].append(slope[0].abs().sum(dim=-1) > 0)
    show(vision_plots.plot_reach(reach, token=(7, 7)), "a3_reach")
else:
    show_reference("a3_reach")

# %% [markdown]
# ## Exercise 12: merge patches (about 3 lines)
#
# A CNN halves its resolution from stage to stage and doubles its channels. Swin does the same, so
# that a window of the same $M$ covers ever more of the image. It joins the features of each 2 × 2
# group of tokens end to end, normalises the $4D$ numbers, and projects them to $2D$:
#
# $$y_{i,j} = W \operatorname{LN}\big([\,x_{2i,\,2j},\;\; x_{2i+1,\,2j},\;\; x_{2i,\,2j+1},\;\; x_{2i+1,\,2j+1}\,]\big).$$
#
# The order goes *down first*, so it is not reading order. Any fixed order would train equally well,
# but the published weights expect this one.
#
# **By hand.** With $D = 2$, before the norm:
#
# ```
# (1, 2) (3, 4)     ->     (1, 2, 5, 6, 3, 4, 7, 8)
# (5, 6) (7, 8)
# ```


# %%
class PatchMerging(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * dim)
        self.reduce = nn.Linear(4 * dim, 2 * dim, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Turn (B, H, W, D) into (B, H/2, W/2, 2D). H and W are even, and may differ.

        Join each 2 x 2 group in the order top left, bottom left, top right, bottom right, keeping each
        token's D features together. Then apply `norm`, then `reduce`. Gradients flow back to `x`.
        """
        ### BEGIN SOLUTION
        top, bottom = x[:, 0::2], x[:, 1::2]
        corners = [top[:, :, 0::2], bottom[:, :, 0::2], top[:, :, 1::2], bottom[:, :, 1::2]]
        return self.reduce(self.norm(torch.cat(corners, dim=-1)))
        ### END SOLUTION


# %%
check("PatchMerging")

# %% [markdown]
# # Part 3: three models side by side
#
# This cell assembles your parts into a Swin. Its first layer is a convolution whose stride equals its
# size, which is a patch projection under another name. It has no class token, and classifies the mean
# of the last map. The published Swin also has a relative position bias, which is this notebook's {{ "extra" if extra(13) else "last exercise" }}.


# %%
class SwinBlock(nn.Module):
    def __init__(self, block: Block, window: int, shifted: bool) -> None:
        super().__init__()
        self.block, self.window, self.shifted = block, window, shifted

    def forward(self, x: Tensor) -> Tensor:
        # A map that fits in one window has no border to cross.
        shift = self.window // 2 if self.shifted and x.shape[1] > self.window else 0
        return attend_in_windows(x, self.block, self.window, shift)


class Swin(nn.Module):
    """`stages` holds the number of blocks and of heads in each stage. The defaults are Swin-T's."""

    def __init__(
        self,
        channels: int = 3,
        dim: int = 96,
        stages: tuple[tuple[int, int], ...] = ((2, 3), (2, 6), (6, 12), (2, 24)),
        window: int = 7,
        expansion: int = 4,
        classes: int = 1000,
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, dim, kernel_size=4, stride=4)
        self.layers = nn.Sequential(nn.LayerNorm(dim))
        for stage, (depth, heads) in enumerate(stages):
            if stage > 0:
                self.layers.append(PatchMerging(dim))
                dim *= 2
            for i in range(depth):
                block = Block(dim, heads, expansion * dim)
                self.layers.append(SwinBlock(block, window, shifted=i % 2 == 1))
        self.layers.append(nn.LayerNorm(dim))
        self.head = nn.Linear(dim, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.layers(self.stem(images).movedim(1, -1)).mean(dim=(1, 2)))


# %% [markdown]
# ### Experiment: how much data does each need? (about two minutes)
#
# The ViT, a Swin and a CNN have about 61,000 parameters each. We train each on 1,000, 4,000 and
# 12,000 images, with the same optimiser, the same number of steps and no augmentation.
# **Predict** their order with 1,000 images, and what happens to the gaps as the data grows.

# %%
MODELS: dict[str, Callable[[], nn.Module]] = {
    "CNN": vision.small_cnn,
    "Swin": lambda: Swin(1, dim=32, stages=((2, 2), (1, 4)), window=4, expansion=2, classes=10),
    "ViT": lambda: ViT(SMALL),
}
ALL_PARTS = (*VIT_PARTS, *WINDOW_PARTS, "PatchMerging")

if check.ready(*ALL_PARTS):
    by_size: dict[str, dict[int, float]] = {name: {} for name in MODELS}
    trained: dict[tuple[str, int], nn.Module] = {("ViT", 12_000): small_vit}  # from Part 1
    for name, build in MODELS.items():
        for count in (1_000, 4_000, 12_000):
            if (name, count) not in trained:
                seed_everything()
                trained[name, count] = build()
                subset = train_images[:count], train_labels[:count]
                vision.train_classifier(trained[name, count], *subset, STEPS, f"{name}, {count:,}")
            by_size[name][count] = vision.percent_correct(trained[name, count], *test_set)
        print(name, "accuracy:", ", ".join(f"{score:.1f}%" for score in by_size[name].values()))
    show(vision_plots.plot_sizes(by_size), "a3_sizes")
else:
    show_reference("a3_sizes")

# %% [markdown]
# In a healthy run the CNN climbs from about 84% to 90%, and both transformers from about 77% to
# 85%. Two things do *not* show at this scale. The transformers do not catch up: the gap narrows by
# up to four points with some seeds, and hardly at all with others. And Swin is not clearly better
# than the ViT, which may be because on a map of 8 × 8 tokens a window already covers a quarter of
# the image, or because our Swin, without its position bias, is not told where a token lies inside a
# window.

# %% [markdown]
# ### Question 2: what are a CNN's beliefs worth?
#
# Read from the plot roughly how many images the ViT needs to match the CNN trained on 1,000. Name two
# things that the CNN has from the start and the ViT must learn. The ViT paper found that ViTs
# overtake CNNs after pre-training on hundreds of millions of images: why might the order reverse,
# and does our plot show that it will?

# %% [markdown] tags=["answer"]
# The ViT needs roughly ten times the data: it reaches the CNN's 84% somewhere between 4,000 and 12,000
# images. The CNN starts with locality (each filter reads neighbouring pixels, so it knows which pixels
# are neighbours) and translation equivariance (one filter serves every position, so what it learns in
# one place holds everywhere). Those beliefs are also limits. With enough data a ViT can learn them
# where they help, and use long-range, content-dependent connections where they do not. Our plot does
# not show this: about five points of the gap remain, and our data is thousands of times smaller than
# the paper's.

# %% [markdown]
# ### Experiment: move the picture (a few seconds)
#
# Every training image is centred. We take the three models trained on 12,000 images and move the test
# images by one or two pixels, up, down, left and right. Only black border leaves the frame, and you
# would hardly notice the difference. **Predict** who suffers most.

# %%
if check.ready(*ALL_PARTS):
    by_move: dict[str, dict[int, float]] = {}
    for name in MODELS:
        by_move[name] = {
            pixels: vision.percent_correct_moved(trained[name, 12_000], *test_set, pixels)
            for pixels in (0, 1, 2)
        }
        print(name, "accuracy:", ", ".join(f"{score:.1f}%" for score in by_move[name].values()))
    show(vision_plots.plot_moves(by_move), "a3_moves")
else:
    show_reference("a3_moves")

# %% [markdown]
# In a healthy run two pixels cost the CNN about 7 points, and each transformer 20 or more.

# %% [markdown]
# ### Question 3: why do two pixels matter?
#
# What happens to the ViT's patch vectors when the image moves by 2 pixels, and what when it moves by
# exactly 8, if nothing leaves the frame? In which of the two cases would it help to remove the position
# embeddings? Why does the CNN lose accuracy too? (It has four padded 3 × 3 convolutions, with 2 × 2
# max pooling between them, and classifies the mean of the last map.) Suggest one change to the
# training that would help all three models.

# %% [markdown] tags=["answer"]
# A move of 2 pixels puts every pixel in another entry of its patch vector, or in another patch. The
# projection has separate weights for each entry, so the tokens themselves change, into ones that the
# model never met. A move of 8 pixels keeps the patch vectors (but for any that leave the frame) and
# only puts them in other places. Only there would it help to remove the position embeddings: the
# model would then ignore the order of its patches, as in Part 1. The CNN shares its weights across
# positions, but its pooling samples a fixed grid, so it is equivariant only to moves by a
# multiple of 8 pixels, its total stride, and its zero padding gives away where the border is. Training on
# randomly moved images would help all three.

# %% [markdown]
# ## {{ "Extra" if extra(13) else "Exercise 13" }}: the relative position index (about 4 lines{{ ", no points" if extra(13) }})
#
# Swin has no position embeddings. Instead each head adds a learned bias to the score of tokens $i$ and
# $j$, which depends only on their *offset*, as a convolution's weights do. The row offset $r_i - r_j$ and
# the column offset $c_i - c_j$ each run from $-(M-1)$ to $M-1$, so a table of $(2M-1)^2$ biases is
# enough. The pair's entry in that table is
#
# $$\operatorname{index}_{ij} = (r_i - r_j + M - 1)(2M - 1) + (c_i - c_j + M - 1).$$
#
# **By hand.** With $M = 2$, token 0 is at (0, 0) and token 1 at (0, 1), so $\operatorname{index}_{01} =
# 1 \cdot 3 + 0 = 3$. Tokens 2 and 3 have the same offset, and share that entry. Row 0 is (4, 3, 1, 0).


# %%
def relative_position_index(window: int) -> Tensor:
    """Return the int64 table index, (M*M, M*M), of each pair of tokens in a window of side M.

    M is `window`. The tokens are in reading order, and entry [i, j] follows the formula above.
    """
    ### BEGIN SOLUTION
    rows, columns = torch.arange(window**2) // window, torch.arange(window**2) % window
    down = rows[:, None] - rows + window - 1
    across = columns[:, None] - columns + window - 1
    return down * (2 * window - 1) + across
    ### END SOLUTION


# %%
check("relative_position_index")

# %% [markdown]
# Those tables are all that our `Swin` lacks. With one for each head of each block, it should come to
# the published Swin-T's 28,288,354 parameters.

# %%
if check.ready("relative_position_index"):
    with torch.device("meta"):
        swin_t = Swin()
    table_size = len(relative_position_index(7).unique())
    all_heads = sum(m.num_heads for m in swin_t.modules() if isinstance(m, nn.MultiheadAttention))
    swin_t_size = sum(p.numel() for p in swin_t.parameters()) + all_heads * table_size
    print(f"Swin-T, with {all_heads} tables of {table_size} biases: {swin_t_size:,} parameters")

# %% [markdown]
# ## Optional: Google's weights in your ViT (no points)
#
# Your ViT is the real one. Set `LOAD_PRETRAINED = True` to download `google/vit-base-patch16-224`,
# which was pre-trained on 14 million images and fine-tuned on ImageNet's 1,000 classes, and load it into
# your class. This needs a connection, a 350 MB download, about 1 GB of memory, and
# `pip install huggingface_hub safetensors`.
#
# Your logits should be within $10^{-4}$ of those that the `transformers` library gives. Then the model
# looks at a photograph of Grace Hopper, and names her clothes, since "person" is not one of its classes.
# Last come its position embeddings, to compare with those of your small ViT.

# %%
LOAD_PRETRAINED = False

if not LOAD_PRETRAINED:
    print("Set LOAD_PRETRAINED = True to run this step.")
    show_reference("a3_pretrained")
    show_reference("a3_pretrained_positions")
elif check.ready(*VIT_PARTS, "attention_rollout"):
    try:
        checkpoint, imagenet_classes = vision_pretrained.fetch_checkpoint()
    except vision_pretrained.Unavailable as reason:
        print(reason)
    else:
        with torch.device("meta"):  # Random weights would only be thrown away.
            base_vit = ViT(Config(eps=1e-12))
        base_vit.load_state_dict(checkpoint, assign=True)
        base_vit.to(device()).eval().requires_grad_(False)

        published_logits = torch.tensor(vision_pretrained.PUBLISHED_LOGITS, device=device())
        own_logits = base_vit(vision_pretrained.check_image().to(device()))[0]
        logit_error = (own_logits[: len(published_logits)] - published_logits).abs().max().item()
        print(f"Largest difference in the first {len(published_logits)} logits: {logit_error:.1e}")

        photo = vision_pretrained.photograph().to(device())
        belief, best = base_vit(photo)[0].softmax(dim=0).max(dim=0)
        photo_map = attention_rollout(vision.attention_weights(base_vit, photo))[:, 0, 1:]
        verdict = f"{imagenet_classes[int(best)]} ({belief:.0%})"
        show(vision_plots.plot_attention((photo + 1) / 2, photo_map, [verdict]), "a3_pretrained")
        base_positions = base_vit.embedding.positions[0, 1:]
        show(vision_plots.plot_positions(base_positions), "a3_pretrained_positions")

# %% [markdown]
# ## Handing in
#
# Save the notebook. Then, in a terminal, `make grade A=a3` runs all the public tests on the saved
# file, and `make submit A=a3` writes the zip to upload.
