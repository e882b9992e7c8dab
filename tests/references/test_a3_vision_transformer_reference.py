"""The vision transformer references against torch's and transformers' own."""

import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from labkit import vision, vision_pretrained


@pytest.fixture(scope="module")
def a3(reference):
    return reference("a3_vision_transformer")


@pytest.fixture(scope="module")
def swin():
    from transformers.models.swin import modeling_swin

    return modeling_swin


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def randomised(module):
    """Norms start as the identity and biases as zero, which would hide a mix-up between them."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.3)
    return module.eval()


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def copy(*pairs):
    for ours, theirs in pairs:
        ours.load_state_dict(theirs.state_dict())


def copy_block(ours, theirs):
    """Fill a Block from a layer of transformers' ViT or Swin."""
    attention = theirs.attention
    copy(
        (ours.norm1, theirs.layernorm_before),
        (ours.attention.layer.out_proj, attention.o_proj),
        (ours.norm2, theirs.layernorm_after),
        (ours.expand, theirs.mlp.fc1),
        (ours.contract, theirs.mlp.fc2),
    )
    inputs = (attention.q_proj, attention.k_proj, attention.v_proj)
    ours.attention.layer.in_proj_weight.data = torch.cat([layer.weight for layer in inputs])
    ours.attention.layer.in_proj_bias.data = torch.cat([layer.bias for layer in inputs])


def without_position_bias(module):
    for name, parameter in module.named_parameters():
        if name.endswith("relative_position_bias_table"):
            nn.init.zeros_(parameter)
    return module


def test_patchify_is_unfold(a3):
    images = torch.randn(2, 3, 8, 12)
    assert torch.equal(a3.patchify(images, 4), F.unfold(images, 4, stride=4).mT)


def test_block_is_torchs_pre_norm_layer(a3):
    options = {"activation": "gelu", "batch_first": True, "norm_first": True}
    theirs = randomised(nn.TransformerEncoderLayer(8, 2, 11, **options))
    ours = a3.Block(8, 2, 11)
    copy(
        (ours.norm1, theirs.norm1),
        (ours.attention.layer, theirs.self_attn),
        (ours.norm2, theirs.norm2),
        (ours.expand, theirs.linear1),
        (ours.contract, theirs.linear2),
    )
    x = torch.randn(3, 5, 8)
    torch.testing.assert_close(ours(x), theirs(x))


def test_vit_and_its_attention_weights_match_transformers(a3, tmp_path):
    from safetensors.torch import load_file
    from transformers import ViTConfig, ViTForImageClassification

    sizes = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"image_size": 12, "patch_size": 4, "intermediate_size": 11, "num_labels": 7}
    theirs = randomised(ViTForImageClassification(ViTConfig(**sizes, attn_implementation="eager")))
    theirs.save_pretrained(tmp_path)  # This writes the published checkpoint's names.
    ours = a3.ViT(a3.Config(12, 4, 3, dim=8, depth=3, heads=2, hidden=11, classes=7, eps=1e-12))
    ours.load_state_dict(vision_pretrained.rename(load_file(tmp_path / "model.safetensors")))

    images = torch.randn(5, 3, 12, 12)
    expected = theirs(images, output_attentions=True)
    torch.testing.assert_close(ours(images), expected.logits)
    weights = vision.attention_weights(ours.eval(), images)
    torch.testing.assert_close(weights, torch.stack(expected.attentions))


@pytest.mark.parametrize(
    ("sizes", "published"),
    [
        ({}, 86_567_656),
        ({"dim": 1024, "depth": 24, "heads": 16, "hidden": 4096}, 304_326_632),
        ({"patch_size": 32, "dim": 1024, "depth": 24, "heads": 16, "hidden": 4096}, 306_535_400),
        ({"patch_size": 14, "dim": 1280, "depth": 32, "heads": 16, "hidden": 5120}, 632_045_800),
    ],
    ids=["B/16", "L/16", "L/32", "H/14"],
)
def test_parameter_counts(a3, sizes, published):
    config = a3.Config(**sizes)
    with torch.device("meta"):
        assert a3.count_parameters(config) == size(a3.ViT(config)) == published


def test_rollout_is_the_jacobian_of_residual_mixing(a3):
    weights = torch.randn(3, 1, 2, 5, 5).softmax(dim=-1)

    def mix(x):
        for layer in weights[:, 0]:
            x = (x + sum(head @ x for head in layer) / len(layer)) / 2
        return x

    jacobian = torch.autograd.functional.jacobian(mix, torch.zeros(5))
    torch.testing.assert_close(a3.attention_rollout(weights)[0], jacobian)


@pytest.mark.parametrize("window", [None, 3])
def test_cost_is_half_of_torchs_flop_count(a3, window):
    x = torch.randn(1, 6, 9, 8)
    x = a3.window_partition(x, window) if window else x.flatten(1, 2)
    with FlopCounterMode(display=False) as counter:
        nn.MultiheadAttention(8, 2, batch_first=True)(x, x, x)
    assert 2 * a3.attention_cost(6, 9, 8, window) == counter.get_total_flops()


def test_windows_match_transformers(a3, swin):
    x = torch.randn(2, 6, 12, 5)
    windows = swin.window_partition(x, 3)
    assert torch.equal(a3.window_partition(x, 3), windows.flatten(1, 2))
    assert torch.equal(a3.window_reverse(windows.flatten(1, 2), 3, 6, 12), x)


@pytest.mark.parametrize(
    ("height", "width", "window", "shift"),
    [(4, 4, 2, 1), (6, 9, 3, 1), (12, 8, 4, 3), (3, 6, 3, 2), (14, 14, 7, 3)],
)
def test_mask_and_shifted_block_match_transformers(a3, swin, height, width, window, shift):
    config = swin.SwinConfig(window_size=window, mlp_ratio=2, attn_implementation="eager")
    theirs = swin.SwinLayer(config, 8, (height, width), num_heads=2, shift_size=shift)
    theirs = without_position_bias(randomised(theirs))
    additive = theirs.get_attn_mask(height, width, torch.float32, torch.device("cpu"))
    assert torch.equal(a3.shifted_window_mask(height, width, window, shift), additive == 0)

    block, x = a3.Block(8, 2, 16), torch.randn(2, height, width, 8)
    copy_block(block, theirs)
    expected, _ = theirs(x.flatten(1, 2), (height, width), always_partition=True)
    torch.testing.assert_close(
        a3.attend_in_windows(x, block, window, shift).flatten(1, 2), expected
    )


def test_merging_matches_transformers(a3, swin):
    ours, theirs = a3.PatchMerging(5), randomised(swin.SwinPatchMerging(5))
    copy((ours.norm, theirs.norm), (ours.reduce, theirs.reduction))
    x = torch.randn(2, 6, 8, 5)
    torch.testing.assert_close(ours(x).flatten(1, 2), theirs(x.flatten(1, 2), (6, 8)))


@pytest.mark.parametrize("window", [2, 3, 7])
def test_relative_index_matches_transformers(a3, swin, window):
    expected = swin.SwinRelativePositionBias(1, (window, window)).relative_position_index
    assert torch.equal(a3.relative_position_index(window).flatten(), expected)


def test_whole_swin_matches_transformers_without_its_position_bias(a3, swin):
    sizes = {"embed_dim": 8, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}
    theirs = swin.SwinForImageClassification(swin.SwinConfig(image_size=32, num_labels=7, **sizes))
    theirs = without_position_bias(randomised(theirs))
    ours = a3.Swin(dim=8, stages=((2, 2), (2, 4)), window=4, classes=7)
    first_norm, *middle, last_norm = ours.layers
    merging = middle.pop(2)
    stages = theirs.swin.encoder.layers
    copy(
        (ours.stem, theirs.swin.embeddings.patch_embeddings.projection),
        (first_norm, theirs.swin.embeddings.norm),
        (merging.norm, stages[0].downsample.norm),
        (merging.reduce, stages[0].downsample.reduction),
        (last_norm, theirs.swin.layernorm),
        (ours.head, theirs.classifier),
    )
    for mine, layer in zip(middle, [*stages[0].blocks, *stages[1].blocks], strict=True):
        copy_block(mine.block, layer)
    images = torch.randn(3, 3, 32, 32)
    with torch.no_grad():  # Here torch's attention layer may take its fast path.
        torch.testing.assert_close(ours.eval()(images), theirs(images).logits)


def test_swin_t_lacks_only_its_bias_tables(a3, swin):
    with torch.device("meta"):
        ours, theirs = a3.Swin(), swin.SwinForImageClassification(swin.SwinConfig(num_labels=1000))
    tables = sum(p.numel() for name, p in theirs.named_parameters() if "bias_table" in name)
    assert size(ours) + tables == size(theirs) == 28_288_354


def test_answers_follow_their_inputs_device(a3):
    """The meta device stands in for a GPU: it also refuses to be mixed with CPU tensors."""
    images = torch.empty(2, 3, 32, 32, device="meta")
    vit = a3.ViT(a3.Config(32, 8, dim=8, depth=2, heads=2, hidden=8)).to("meta")
    windowed = a3.Swin(dim=8, stages=((2, 2), (1, 2)), window=4).to("meta")
    assert vit(images).is_meta
    assert windowed(images).is_meta
    assert a3.attention_rollout(vision.attention_weights(vit, images)).is_meta


def test_offline_download_says_so(monkeypatch):
    def offline(*args):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(vision_pretrained.Unavailable, match="Are you offline"):
        vision_pretrained.fetch_checkpoint()


def test_missing_packages_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(vision_pretrained.Unavailable, match="pip install huggingface_hub"):
        vision_pretrained.fetch_checkpoint()


@pytest.mark.slow
@torch.no_grad()
def test_pretrained_logits_match_transformers(a3):
    from transformers import ViTForImageClassification

    checkpoint, classes = vision_pretrained.fetch_checkpoint()
    with torch.device("meta"):
        ours = a3.ViT(a3.Config(eps=1e-12))
    ours.load_state_dict(checkpoint, assign=True)
    theirs = ViTForImageClassification.from_pretrained(vision_pretrained.MODEL)

    images = torch.cat([vision_pretrained.check_image(), vision_pretrained.photograph()])
    expected = theirs.eval()(images).logits
    torch.testing.assert_close(ours.eval()(images), expected, atol=1e-4, rtol=0)
    recorded = torch.tensor(vision_pretrained.PUBLISHED_LOGITS)
    torch.testing.assert_close(recorded, expected[0, : len(recorded)], atol=2e-5, rtol=0)
    assert classes[652] == theirs.config.id2label[652] == "military uniform"
