"""What the notebook says that its experiments show."""

tokens_seen = {name: [int(seen.sum()) for seen in maps] for name, maps in reach.items()}
speed_up = timed["global"][96**2] / timed["8 × 8 windows"][96**2]
lost = {name: scores[0] - scores[2] for name, scores in by_move.items()}
print(
    f"memorised loss {memorised_loss:.4f}; logit change {logit_change}; reach {tokens_seen}; "
    f"windows {speed_up:.0f}x faster; accuracy by size {by_size}; by pixels moved {by_move}"
)

assert memorised_loss < 0.05, "The ViT should memorise one batch."
assert logit_change["without"] < 1e-3, "Without positions, the order of patches cannot matter."
assert logit_change["with positions"] > 1, "With positions, the order of patches should matter."

assert built == {
    "ViT-B/16": 86_567_656,
    "ViT-L/16": 304_326_632,
    "ViT-L/32": 306_535_400,
    "ViT-H/14": 632_045_800,
}, "The ViTs should have the published sizes."
assert swin_t_size == 28_288_354, "Swin-T should have the published size."

assert tokens_seen["fixed"] == [16, 16, 16, 16], "Nothing should cross a fixed window's border."
assert tokens_seen["shifted"] == [16, 64, 144, 256], "Shifts should widen the view at every block."
assert speed_up > (10 if device().type == "cpu" else 1), "Windows should be faster on a large map."

for name, scores in by_size.items():
    assert scores[1_000] < scores[4_000] < scores[12_000], f"More data should help the {name}."
for name in ("ViT", "Swin"):
    assert by_size[name][12_000] > 82, f"The {name} should learn the task."
    for count, score in by_size[name].items():
        assert by_size["CNN"][count] > score + 3, f"The CNN should beat the {name} on {count}."
    assert by_size["CNN"][4_000] > by_size[name][12_000], (
        f"The CNN should beat the {name} with a third of the data."
    )
    assert lost[name] > lost["CNN"] + 10, (
        f"Two pixels should cost the {name} far more than the CNN."
    )
