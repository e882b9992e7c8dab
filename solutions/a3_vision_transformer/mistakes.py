"""Plausible wrong answers to the vision transformer assignment."""

from labgrade.catalogue import Mistake

PATCH_ORDER = "grid.permute(0, 2, 4, 1, 3, 5)"
JOIN = "torch.cat([first, patches], dim=1) + self.positions"
ATTEND = "x + self.attention(self.norm1(x), mask)"
MLP = "y + self.contract(F.gelu(self.expand(self.norm2(y))))"
READ = "self.head(self.norm(tokens[:, 0]))"
COST = "4 * tokens * dim**2 + 2 * tokens * seen * dim"
WINDOW_ORDER = "grid.permute(0, 1, 3, 2, 4, 5)"
REGIONS = "2.0 * row_wrapped[:, None] + column_wrapped"
SAME = "labels == labels.transpose(1, 2)"
ROLL = "x.roll((-shift, -shift), dims=(1, 2))"
ROLL_BACK = ".roll((shift, shift), dims=(1, 2))"
CORNERS = "[top[:, :, 0::2], bottom[:, :, 0::2], top[:, :, 1::2], bottom[:, :, 1::2]]"
MERGE = "self.reduce(self.norm(torch.cat(corners, dim=-1)))"
ONE_VECTOR_SHORT = "You are D short. Did you count the class token, and its position embedding too?"
NOT_AN_INT = "The number is right, but it is a float. In Python, `/` always gives a float."

MISTAKES = [
    Mistake(
        "patchify",
        "This is a plain reshape: each row is a run of whole image rows, not a square. "
        "The axes have to change order on the way.",
        {PATCH_ORDER: "grid"},
    ),
    Mistake(
        "patchify",
        "Your patches go down each column of the image. Reading order goes along each row.",
        {PATCH_ORDER: "grid.permute(0, 4, 2, 1, 3, 5)"},
    ),
    Mistake(
        "patchify",
        "Inside your patches the channel changes fastest. It should change slowest.",
        {PATCH_ORDER: "grid.permute(0, 2, 4, 3, 5, 1)"},
    ),
    Mistake(
        "patchify",
        "Each patch is transposed: inside it you go down the columns, not along the rows.",
        {PATCH_ORDER: "grid.permute(0, 2, 4, 1, 5, 3)"},
    ),
    Mistake(
        "patchify",
        "The channel axis is still ahead of the axes that say which patch, so a row holds "
        "several patches of one channel.",
        {PATCH_ORDER: "grid.permute(0, 1, 2, 4, 3, 5)"},
    ),
    Mistake(
        "patchify",
        "Your patches take pixels from all over the image. When an axis is split in two, "
        "the part that changes fastest comes second.",
        {
            "rows, patch_size, columns, patch_size)": "patch_size, rows, patch_size, columns)",
            PATCH_ORDER: "grid.permute(0, 3, 5, 1, 2, 4)",
        },
    ),
    Mistake(
        "patchify",
        "Height and width are exchanged, which shows only when the image is not square.",
        {"batch, channels, height, width =": "batch, channels, width, height ="},
    ),
    Mistake(
        "patchify",
        "This assumes a square image: the number of patches across comes from the height.",
        {
            "width // patch_size": "height // patch_size",
            "images.reshape(": "images[..., :height].reshape(",
        },
    ),
    Mistake(
        "patchify",
        "The patches are right, but each is still (C, P, P). Flatten it into one vector.",
        {"rows * columns, -1)": "rows * columns, channels, patch_size, patch_size)"},
    ),
    Mistake(
        "PatchEmbedding",
        "Your class token comes last. It should be first.",
        {"[first, patches]": "[patches, first]"},
    ),
    Mistake(
        "PatchEmbedding",
        "The class token has no position embedding. Join it before adding the positions.",
        {JOIN: "torch.cat([first, patches + self.positions[:, 1:]], dim=1)"},
    ),
    Mistake(
        "PatchEmbedding",
        "The positions were added before the class token was joined, so each patch has its "
        "predecessor's and the class token has none.",
        {JOIN: "torch.cat([first, patches + self.positions[:, :-1]], dim=1)"},
    ),
    Mistake(
        "PatchEmbedding", "The position embeddings are never added.", {" + self.positions": ""}
    ),
    Mistake(
        "PatchEmbedding",
        "There is no class token: the sequence should be one longer than the patches.",
        {JOIN: "patches + self.positions[:, 1:]"},
    ),
    Mistake(
        "PatchEmbedding",
        "The first token is zero before its position is added. Use the learned class token.",
        {"[first, patches]": "[torch.zeros_like(first), patches]"},
    ),
    Mistake(
        "PatchEmbedding",
        "The class token gets no gradient: it was copied out of the graph, and cannot learn.",
        {"self.class_token.expand": "self.class_token.detach().expand"},
    ),
    Mistake(
        "Block",
        "This is post-norm: you normalise each sum. Normalise only what each step reads.",
        {
            ATTEND: "self.norm1(x + self.attention(x, mask))",
            MLP: "self.norm2(y + self.contract(F.gelu(self.expand(y))))",
        },
    ),
    Mistake("Block", "This is what ReLU gives. ViT uses GELU.", {"F.gelu": "F.relu"}),
    Mistake(
        "Block",
        "This is the tanh approximation of GELU. ViT uses the exact one.",
        {"self.norm2(y)))": 'self.norm2(y)), approximate="tanh")'},
    ),
    Mistake("Block", "There is no activation between the MLP's two layers.", {"F.gelu": ""}),
    Mistake(
        "Block",
        "The attention step has no residual connection.",
        {"x + self.attention": "self.attention"},
    ),
    Mistake(
        "Block", "The MLP step has no residual connection.", {"y + self.contract": "self.contract"}
    ),
    Mistake(
        "Block",
        "Your residuals add to the normalised tokens. Add to the tokens as they were before.",
        {"x + self.attention": "self.norm1(x) + self.attention", "y + ": "self.norm2(y) + "},
    ),
    Mistake(
        "Block",
        "The MLP's result is added to the block's input, which drops the attention step.",
        {"y + self.contract": "x + self.contract"},
    ),
    Mistake(
        "Block",
        "The MLP reads the block's input. It should read the result of the attention step.",
        {"self.norm2(y)": "self.norm2(x)"},
    ),
    Mistake(
        "Block",
        "Both steps use the first norm. Each has its own.",
        {"self.norm2(y)": "self.norm1(y)"},
    ),
    Mistake("Block", "The mask never reaches the attention layer.", {"(x), mask)": "(x))"}),
    Mistake(
        "Block",
        "The attention step's residual adds to the normalised tokens. Add to the tokens as they "
        "were before.",
        {"x + self.attention": "self.norm1(x) + self.attention"},
    ),
    Mistake("ViT", "The last layer norm is missing.", {READ: "self.head(tokens[:, 0])"}),
    Mistake(
        "ViT",
        "The head sees the mean of the tokens. ViT classifies the class token alone.",
        {"tokens[:, 0]": "tokens.mean(dim=1)"},
    ),
    Mistake(
        "ViT",
        "The head sees the mean of the tokens. ViT classifies the class token alone.",
        {READ: "self.head(self.norm(tokens).mean(dim=1))"},
    ),
    Mistake(
        "ViT", "The head sees the last patch. The class token is first.", {"[:, 0]": "[:, -1]"}
    ),
    Mistake(
        "ViT", "These are probabilities. Return the logits.", {READ: f"{READ}.softmax(dim=-1)"}
    ),
    Mistake(
        "ViT",
        "Every block reads the embedding, so only the last one counts. Each should read the "
        "one before it.",
        {"block(tokens)": "block(self.embedding(images))"},
    ),
    Mistake(
        "ViT",
        "You add each block's input to its output, but a block has its residuals inside it.",
        {"block(tokens)": "tokens + block(tokens)"},
    ),
    Mistake(
        "ViT",
        "You return logits for every token. The head should see the class token alone.",
        {"tokens[:, 0]": "tokens"},
    ),
    Mistake(
        "count_parameters",
        ONE_VECTOR_SHORT,
        {"1 + (config": "(config"},
    ),
    Mistake(
        "count_parameters",
        ONE_VECTOR_SHORT,
        {"projection + dim +": "projection +"},
    ),
    Mistake("count_parameters", "The position embeddings are left out.", {" + tokens * dim": ""}),
    Mistake("count_parameters", "The layer norms are left out.", {"norm = 2 * dim": "norm = 0"}),
    Mistake(
        "count_parameters",
        "A layer norm has a bias as well as a gain.",
        {"norm = 2 * dim": "norm = dim"},
    ),
    Mistake(
        "count_parameters", "The norm before the head is left out.", {"+ norm + head": "+ head"}
    ),
    Mistake(
        "count_parameters",
        "The attention layer's biases are left out.",
        {"4 * (dim + 1)": "4 * dim"},
    ),
    Mistake(
        "count_parameters",
        "Attention has an output projection too.",
        {"4 * (dim + 1)": "3 * (dim + 1)"},
    ),
    Mistake(
        "count_parameters",
        "The linear layers' biases are left out.",
        {
            "**2 + 1)": "**2)",
            "4 * (dim + 1)": "4 * dim",
            "(dim + 1) * hidden + (hidden + 1) * dim": "2 * dim * hidden",
            "(dim + 1) * config.classes": "dim * config.classes",
        },
    ),
    Mistake(
        "count_parameters",
        "The MLP's size is a field of the config, and not always 4D.",
        {"config.hidden": "4 * config.dim"},
    ),
    Mistake(
        "count_parameters",
        "A patch holds P * P numbers for each channel.",
        {"config.channels * ": ""},
    ),
    Mistake("count_parameters", NOT_AN_INT, {"image_size //": "image_size /"}),
    Mistake(
        "attention_rollout",
        "The first layer is counted twice: your product starts from it, and then meets it again.",
        {"rollout = identity": "rollout = (weights[0].mean(dim=1) + identity) / 2"},
    ),
    Mistake(
        "attention_rollout",
        "You follow each head through the layers. Take the mean of the heads in each layer, "
        "before the product.",
        {"layer.mean(dim=1)": "layer", "return rollout": "return rollout.mean(dim=1)"},
    ),
    Mistake(
        "attention_rollout",
        "The product is in the wrong order. A later layer mixes what the earlier ones made, so "
        "it goes on the left.",
        {"mixing @ rollout": "rollout @ mixing"},
    ),
    Mistake(
        "attention_rollout",
        "The residual connection is left out: each token also keeps itself.",
        {"(layer.mean(dim=1) + identity) / 2": "layer.mean(dim=1)"},
    ),
    Mistake(
        "attention_rollout",
        "Your rows sum to 2 after one layer. They should still sum to 1.",
        {") / 2": ")"},
    ),
    Mistake(
        "attention_rollout", "The heads are summed. Take their mean.", {"layer.mean": "layer.sum"}
    ),
    Mistake(
        "attention_rollout",
        "The layers are multiplied entry by entry, not as matrices.",
        {"mixing @": "mixing *"},
    ),
    Mistake("attention_rollout", "This is the last layer alone.", {"mixing @ rollout": "mixing"}),
    Mistake(
        "attention_cost",
        "The linear and quadratic terms are swapped. It is the scores and the weighted sum "
        "that grow with the square of the length, not the projections.",
        {COST: "2 * tokens * dim**2 + 4 * tokens * seen * dim"},
    ),
    Mistake("attention_cost", "The output projection is left out.", {"4 * tokens": "3 * tokens"}),
    Mistake(
        "attention_cost",
        "The scores are counted, but not the weighted sum.",
        {"2 * tokens": "tokens"},
    ),
    Mistake("attention_cost", "The four projections are left out.", {"4 * tokens * dim**2 + ": ""}),
    Mistake("attention_cost", "A window holds M * M tokens, not M.", {"window**2": "window"}),
    Mistake(
        "attention_cost",
        "This is the cost of one window. The map has many.",
        {COST: "4 * seen * dim**2 + 2 * seen * seen * dim"},
    ),
    Mistake(
        "attention_cost", "The window is ignored: this is the global cost.", {"window**2": "tokens"}
    ),
    Mistake("attention_cost", "This assumes a square map.", {"height * width": "height * height"}),
    Mistake("attention_cost", NOT_AN_INT, {"2 * tokens * seen": "2 * tokens / seen * seen**2"}),
    Mistake(
        "window_partition",
        "Inside each window the features come before the tokens, as in a patch. Keep each "
        "token's D features together.",
        {WINDOW_ORDER: "grid.permute(0, 1, 3, 5, 2, 4)"},
    ),
    Mistake(
        "window_partition",
        "This is a plain reshape: each window is a run of tokens along the map's rows, not a "
        "square. The axes have to change order on the way.",
        {WINDOW_ORDER: "grid"},
    ),
    Mistake(
        "window_partition",
        "Your windows go down each column of the map. Reading order goes along each row.",
        {WINDOW_ORDER: "grid.permute(0, 3, 1, 2, 4, 5)"},
    ),
    Mistake(
        "window_partition",
        "Inside each window your tokens go down the columns, not along the rows.",
        {WINDOW_ORDER: "grid.permute(0, 1, 3, 4, 2, 5)"},
    ),
    Mistake(
        "window_partition",
        "The images' windows are interleaved. All those of image 0 should come first.",
        {WINDOW_ORDER: "grid.permute(1, 3, 0, 2, 4, 5)"},
    ),
    Mistake(
        "window_partition",
        "Your windows take tokens from all over the map. When an axis is split in two, the "
        "part that changes fastest comes second.",
        {
            "height // window, window, width // window, window": (
                "window, height // window, window, width // window"
            ),
            WINDOW_ORDER: "grid.permute(0, 2, 4, 1, 3, 5)",
        },
    ),
    Mistake(
        "window_partition",
        "Each window is still M x M. Attention wants it as one sequence of M * M tokens.",
        {"window * window": "window, window"},
    ),
    Mistake(
        "window_reverse",
        "This is a plain reshape, which lays each window out along a row of the map. The axes "
        "have to change order on the way.",
        {WINDOW_ORDER: "grid"},
    ),
    Mistake(
        "window_reverse",
        "The numbers of windows down and across are exchanged, which shows only when the map "
        "is not square.",
        {"-1, rows, columns,": "-1, columns, rows,"},
    ),
    Mistake(
        "window_reverse",
        "You split the windows into the axes that the map should end with. Split them into "
        "the axes that they have now, and then reorder.",
        {"rows, columns, window, window, dim": "rows, window, columns, window, dim"},
    ),
    Mistake(
        "window_reverse",
        "You lay the windows down each column of the map. They come in reading order.",
        {
            "-1, rows, columns,": "-1, columns, rows,",
            WINDOW_ORDER: "grid.permute(0, 2, 3, 1, 4, 5)",
        },
    ),
    Mistake(
        "window_reverse",
        "Each window comes back transposed.",
        {WINDOW_ORDER: "grid.permute(0, 1, 4, 2, 3, 5)"},
    ),
    Mistake(
        "shifted_window_mask",
        "The corner, where both row and column wrapped, shares a label with the other wrapped "
        "columns. There are four different regions.",
        {REGIONS: "torch.where(column_wrapped, 2.0, 1.0 * row_wrapped[:, None])"},
    ),
    Mistake(
        "shifted_window_mask",
        "You mark the top rows and left columns, as after a roll down and right. After a roll "
        "up and left, the wrapped ones are at the other end.",
        {">= height - shift": "< shift", ">= width - shift": "< shift"},
    ),
    Mistake(
        "shifted_window_mask",
        "Tokens whose row wrapped share a label with those whose column wrapped. There are "
        "four different regions.",
        {"2.0 *": "1.0 *"},
    ),
    Mistake(
        "shifted_window_mask",
        "All the tokens that wrapped share one label. There are four different regions.",
        {REGIONS: "(row_wrapped[:, None] | column_wrapped).float()"},
    ),
    Mistake(
        "shifted_window_mask",
        "The rows that wrapped are kept apart, but not the columns.",
        {"+ column_wrapped": "+ 0 * column_wrapped"},
    ),
    Mistake(
        "shifted_window_mask",
        "The mask is inverted. Here True means that the pair may attend.",
        {"labels ==": "labels !="},
    ),
    Mistake(
        "shifted_window_mask",
        "You mark M - s rows and columns as wrapped. The roll wraps s of each.",
        {
            "height - shift": "height - window + shift",
            "width - shift": "width - window + shift",
        },
    ),
    Mistake(
        "shifted_window_mask",
        "One row and one column too few are marked as wrapped.",
        {">= height": "> height", ">= width": "> width"},
    ),
    Mistake(
        "shifted_window_mask",
        "You always shift by half a window. Use the shift that you are given.",
        {"height - shift": "height - window // 2", "width - shift": "width - window // 2"},
    ),
    Mistake(
        "shifted_window_mask", "This assumes a square map.", {"width - shift": "height - shift"}
    ),
    Mistake(
        "shifted_window_mask",
        "The labels are cut into windows by a plain reshape, which gives runs, not squares.",
        {
            "window_partition(regions[None, :, :, None], window)": (
                "regions.reshape(-1, window**2, 1)"
            )
        },
    ),
    Mistake(
        "shifted_window_mask",
        "This mask is meant to be added to the scores. Here it is bool, with True for a pair "
        "that may attend.",
        {SAME: f"torch.where({SAME}, 0.0, -100.0)"},
    ),
    Mistake(
        "attend_in_windows",
        "The map is rolled down and right, but the mask is for a roll up and left.",
        {
            ROLL: f"x{ROLL_BACK}",
            f"width){ROLL_BACK}": "width).roll((-shift, -shift), dims=(1, 2))",
        },
    ),
    Mistake(
        "attend_in_windows",
        "The map is never rolled back, so every token ends in the wrong place.",
        {ROLL_BACK: ""},
    ),
    Mistake(
        "attend_in_windows",
        "The second roll goes the same way as the first. It should undo it.",
        {"(shift, shift)": "(-shift, -shift)"},
    ),
    Mistake(
        "attend_in_windows",
        "The mask is applied, but the map is never rolled.",
        {ROLL: "x", ROLL_BACK: ""},
    ),
    Mistake(
        "attend_in_windows",
        "The block gets no mask, so opposite edges of the image attend to each other.",
        {"mask.repeat(batch, 1, 1)": "None"},
    ),
    Mistake(
        "attend_in_windows",
        "Each window's mask is repeated B times in a row, but the windows come image by image.",
        {"mask.repeat(batch, 1, 1)": "mask.repeat_interleave(batch, dim=0)"},
    ),
    Mistake(
        "attend_in_windows",
        "You roll the last two axes. Here the features are last, after the rows and columns.",
        {
            ROLL: "x.roll((-shift, -shift), dims=(2, 3))",
            ROLL_BACK: ".roll((shift, shift), dims=(2, 3))",
        },
    ),
    Mistake(
        "attend_in_windows",
        "You add the input to the result, but a block has its residuals inside it.",
        {"return window_reverse": "return x + window_reverse"},
    ),
    Mistake(
        "attend_in_windows",
        "The mask is made with height and width exchanged, which shows only when the map is not "
        "square.",
        {"mask(height, width": "mask(width, height"},
    ),
    Mistake(
        "PatchMerging",
        "The four tokens are joined in reading order. Swin goes down first.",
        {"bottom[:, :, 0::2], top[:, :, 1::2]": "top[:, :, 1::2], bottom[:, :, 0::2]"},
    ),
    Mistake(
        "PatchMerging",
        "The four tokens' features are interleaved. Keep each token's D features together.",
        {"torch.cat(corners, dim=-1)": "torch.stack(corners, dim=-1).flatten(3)"},
    ),
    Mistake(
        "PatchMerging",
        "You join the four quarters of the map. A group is four tokens that touch.",
        {CORNERS: "[part for half in x.chunk(2, dim=2) for part in half.chunk(2, dim=1)]"},
    ),
    Mistake(
        "PatchMerging",
        "This is a plain reshape, which joins four tokens in a row and not a 2 x 2 group.",
        {"torch.cat(corners, dim=-1)": "x.reshape(*corners[0].shape[:3], -1)"},
    ),
    Mistake("PatchMerging", "The layer norm is missing.", {"self.norm(torch": "(torch"}),
    Mistake(
        "PatchMerging",
        "The result is flattened into a sequence. It should stay a map, with rows and columns.",
        {MERGE: f"{MERGE}.flatten(1, 2)"},
    ),
    Mistake(
        "relative_position_index",
        "Your offsets are j's place minus i's. They should be i's minus j's.",
        {
            "rows[:, None] - rows": "rows - rows[:, None]",
            "columns[:, None] - columns": "columns - columns[:, None]",
        },
    ),
    Mistake(
        "relative_position_index",
        "Different offsets share an entry. A row of the table has 2M - 1 entries, not M.",
        {"(2 * window - 1)": "window"},
    ),
    Mistake(
        "relative_position_index",
        "The offsets are not moved to start from 0, so some indices are negative.",
        {"rows + window - 1": "rows", "columns + window - 1": "columns"},
    ),
    Mistake(
        "relative_position_index",
        "The row and column offsets are exchanged.",
        {"rows, columns =": "columns, rows ="},
    ),
]

EQUIVALENT_MUTANTS = {
    "PatchEmbedding: first = self.class_token.expand(len(images), 1, -1)": (
        "That axis has size 1 already."
    ),
    "attention_rollout: identity = torch.eye(weights.shape[-2], dtype=weights.dtype, "
    "device=weights.device)": "The matrices are square.",
}
