import copy
import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import slotpaint
from slotpaint.model.decoding.batch import Batch, bias_blocks, condition_on, decode
from slotpaint.model.decoding.graphs import GraphedBatch
from slotpaint.model.decoding.window import Window
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.model.interface import Prompt
from slotpaint.model.nn.transformer import Layout, Transformer

SMALL = CompactSettings(image_size=32, output_size=32, digits=3, width=32, field_width=16, painter_width=16)
PAPER = PaperSettings(
    image_size=16, output_size=16, levels=4, width=32, slot_width=100, depth=2, normalised_residual=True
)
WINDOWS = st.none() | st.integers(1, 20)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module", params=["compact", "paper"])
def untrained(request):
    """Its large embeddings make every token depend strongly on those before, so guesses mostly fail."""
    torch.manual_seed(0)
    model = (CompactSlate(SMALL) if request.param == "compact" else PaperSlate(PAPER)).eval().requires_grad_(False)
    model.transformer.embed.normal_()
    return model


@pytest.fixture(scope="module")
def shipped_prompts(studio):
    vectors = studio.library.built_in.stored.vectors
    return [Prompt(vectors[:4]), Prompt(vectors[9:11], 5, 1.0), Prompt(vectors[20:27])]


@st.composite
def prompts(draw):
    seed, length = draw(st.integers(0, 2**63 - 1)), draw(st.integers(1, 16))
    slots = torch.randn(length, SMALL.vector_size, generator=torch.Generator().manual_seed(seed))
    return Prompt(slots, seed, draw(st.sampled_from([0.0, 0.5, 2.0])))


@torch.inference_mode()
def uncached(model, prompt):
    zeros = torch.zeros(model.settings.tokens, *model.transformer.output_shape)
    condition, noise = condition_on(model, [prompt]), torch.cat(list(bias_blocks(model, prompt, zeros)))[None]
    tokens = torch.zeros(1, model.settings.tokens, model.settings.digits, dtype=torch.long)
    for at in range(model.settings.tokens):
        outputs = model.transformer(condition, tokens[:, : at + 1])[:, at]
        tokens[:, at] = model.transformer.choose(outputs + noise[:, at])
    return tokens[0]


@torch.inference_mode()
def assert_same(model, some, ours, theirs):
    """Two decodings may part only where two logits tie to within rounding, which a random model's sometimes do."""
    for prompt, a, b in zip(some, ours, theirs, strict=True):
        if not torch.equal(a, b):
            at = (a != b).any(-1).nonzero()[0, 0]
            logits = model.transformer(condition_on(model, [prompt]), a[None])[0]
            outputs = (logits + torch.cat(list(bias_blocks(model, prompt, 0 * logits))))[at]
            assert (outputs.gather(1, a[at, :, None]) - outputs.gather(1, b[at, :, None])).abs().max() < 2e-6


@given(prompt=prompts(), window=WINDOWS)
def test_cached_equals_uncached(untrained, prompt, window):
    assert_same(untrained, [prompt], decode(untrained, [prompt], window), [uncached(untrained, prompt)])


@given(batch=st.lists(prompts(), min_size=2, max_size=5), window=WINDOWS)
def test_batched_equals_alone(untrained, batch, window):
    alone = torch.cat([decode(untrained, [prompt], 1) for prompt in batch])
    assert_same(untrained, batch, decode(untrained, batch, window), alone)


def test_shipped_model_decodes_alike_cached_batched_and_uncached(studio, shipped_prompts):
    expected = torch.stack([uncached(studio.model, prompt) for prompt in shipped_prompts])
    assert torch.equal(decode(studio.model, shipped_prompts), expected)
    assert torch.equal(decode(studio.model, shipped_prompts, 1), expected)


@pytest.mark.parametrize(("name", "temperature"), [("scenes", 0), ("stacks", 1), ("digits", 0)])
def test_models_of_objects_decode_alike_cached_and_uncached(name, temperature, tmp_path):
    """Their digits are rounded numbers, so a rounding error can tip a rare one over by a level."""
    studio = slotpaint.load(name, data_dir=tmp_path, device="cpu")
    model, stored = studio.model, studio.library.built_in.stored
    rows = [row for row, entry in enumerate(stored.entries) if entry.picture == 0]
    prompt = Prompt(stored.vectors[rows], 3, temperature)
    expected = uncached(model, prompt)
    assert (expected != model.transformer.choose(condition_on(model, [prompt]).bias[0])).float().mean() > 0.01
    for window in (None, 1):
        wrong = (decode(model, [prompt, Prompt(stored.vectors[:2])], window)[0] - expected).abs()
        assert wrong.max() <= 1 and wrong.float().mean() < 1e-3


@given(order=st.permutations(range(5)))
def test_order_of_slots_does_not_matter(studio, order):
    model, slots = studio.model, studio.library.built_in.stored.vectors[:5]
    tokens = decode(model, [Prompt(slots), Prompt(slots[order])])
    assert torch.equal(tokens[0], tokens[1])
    # `decode` sorts the slots, so check the networks themselves too.
    condition = model.condition(torch.stack([slots, slots[order]]), torch.ones(2, 5, dtype=torch.bool))
    logits = model.transformer(condition, tokens)
    torch.testing.assert_close(logits[0], logits[1], atol=2e-3, rtol=1e-3)


def test_a_seed_repeats_and_matters_only_when_sampling(studio, shipped_prompts):
    slots = shipped_prompts[0].slots
    a, b, c, d, e = decode(studio.model, [Prompt(slots, *how) for how in [(1, 1), (1, 1), (2, 1), (1, 0), (2, 0)]])
    assert torch.equal(a, b)
    assert not torch.equal(a, c)
    assert torch.equal(d, e)


def test_samples_follow_the_softmax_at_their_temperature(untrained):
    slots = torch.ones(1, SMALL.vector_size)
    first = decode(untrained, [Prompt(slots, seed, 0.5) for seed in range(1500)], 1)[:, 0, 0]
    condition = condition_on(untrained, [Prompt(slots)])
    logits = untrained.transformer(condition, torch.zeros(1, 1, untrained.settings.digits, dtype=torch.long))[0, 0, 0]
    torch.testing.assert_close(first.bincount(minlength=4) / 1500, (logits / 0.5).softmax(0), atol=0.04, rtol=0)


def passes(batch, prompt):
    batch.add([prompt], [0])
    return next(count for count in itertools.count(1) if batch.step())


@given(prompt=prompts(), seed=st.integers(0, 99))
def test_a_guess_changes_only_the_number_of_passes(untrained, prompt, seed):
    [truth] = decode(untrained, [prompt], 1)
    wrong = torch.randint(4, truth.shape, generator=torch.Generator().manual_seed(seed))
    assert_same(untrained, [prompt], decode(untrained, [replace(prompt, guess=wrong)]), [truth])
    assert passes(Batch(untrained, 1, 16), replace(prompt, guess=truth)) == 1


def test_the_shipped_model_needs_few_passes(studio, shipped_prompts):
    assert passes(Batch(studio.model, 1), shipped_prompts[0]) < 20


def test_the_window_narrows_with_the_batch_closes_when_guesses_fail_and_opens_again():
    window, widths = Window(24), []
    assert window.width(1) > 3 * window.width(32) > 3
    for holding in [False] * 200 + [True] * 100:
        widths.append(window.width(1))
        window.record(widths[-1], holding * (widths[-1] - 1) / 2)
    assert sum(widths[100:200]) < 110 and widths[-1] == widths[0]


@given(batch=st.lists(prompts(), min_size=1, max_size=5))
def test_passes_of_fixed_shapes_give_the_same_tokens(untrained, batch):
    """What CUDA records, run eagerly. The second round finds the first's rows left over."""
    fixed = GraphedBatch(untrained, 6, torch.float32, record=lambda work: (work(), work)[1])
    for some in (batch, batch[::-2]):
        assert_same(untrained, some, fixed.decode(some, range(len(some))), decode(untrained, some, 1))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("dtype", "agreement"), [(torch.float32, 0.999), (torch.bfloat16, 0.97)])
def test_graphs_and_bfloat16_agree_with_eager_decoding(studio, shipped_prompts, device, dtype, agreement):
    model = copy.deepcopy(studio.model).to(device)
    batch = GraphedBatch(model, 4, dtype) if device == "cuda" else GraphedBatch(model, 4, dtype, lambda work: work)
    assert (batch.decode(shipped_prompts, range(3)) == decode(model, shipped_prompts)).float().mean() >= agreement


@needs_cuda
def test_cuda_is_chosen_and_draws_what_the_cpu_does(studio, kit, tmp_path):
    on_gpu = slotpaint.load(data_dir=tmp_path)
    assert on_gpu.model.device.type == "cuda"
    edits = [s.replace(kit.avatar(), "hair", slotpaint.FromConcept("hair")).image for s in (studio, on_gpu)]
    assert kit.psnr(*edits) > 35


@pytest.mark.parametrize("window", [None, 1, 7, 200])
def test_noise_is_made_a_block_at_a_time_and_gives_the_samples_of_one_draw(window):
    torch.manual_seed(0)
    model = PaperSlate(replace(PAPER, image_size=64, output_size=64, levels=4096)).eval().requires_grad_(False)
    some = [Prompt(torch.randn(2, 100), seed, temperature) for seed, temperature in [(1, 1.0), (2, 0.0), (3, 0.5)]]
    batch = Batch(model, 3, window)
    tokens = batch.decode(some, range(3))
    assert batch._bias.shape[1] == 128 < model.settings.tokens
    noise = [p.temperature * model.transformer.noise(256, torch.Generator().manual_seed(p.seed)) for p in some]
    assert torch.equal((model.transformer(condition_on(model, some), tokens) + torch.stack(noise)).argmax(-1), tokens)


@pytest.mark.parametrize("normalised_residual", [False, True])
def test_rows_go_between_steps_and_passes_and_get_the_same_tokens(monkeypatch, normalised_residual):
    """Every norm and bias has values of its own, as they are multiplied into the matrices for stepping."""
    torch.manual_seed(0)
    sizes = {"image_size": 80, "output_size": 80, "levels": 2048, "normalised_residual": normalised_residual}
    model = PaperSlate(replace(PAPER, **sizes)).eval().requires_grad_(False)
    for weight in model.transformer.parameters():
        weight += 0.2 * torch.randn_like(weight)
    some = [Prompt(torch.randn(1 + seed, 100), seed, seed) for seed in range(2)]
    expected, turns = decode(model, some, 1), itertools.cycle([True, False])
    monkeypatch.setattr(Window, "should_step", lambda *_: next(turns))
    assert_same(model, some, decode(model, some), expected)


def test_a_row_whose_guesses_fail_is_stepped_and_guessing_is_tried_again():
    torch.manual_seed(0)
    model = PaperSlate(replace(PAPER, image_size=96, output_size=96, levels=512)).eval()
    assert 576 / 64 + 4 < passes(Batch(model, 1), Prompt(torch.randn(2, 100))) < 20


def test_greedy_decoding_reserves_nothing_for_the_vocabulary(untrained):
    batch = Batch(untrained, 32)
    batch.decode([Prompt(torch.ones(1, SMALL.vector_size))], [0])
    assert batch._bias is None


def test_a_block_computes_what_torchs_decoder_layer_does():
    """Its cross-attention is folded, so it is checked against the textbook form."""
    torch.manual_seed(0)
    ours = Transformer(replace(SMALL, depth=1), 32, Layout()).eval()
    [block] = ours.blocks
    theirs = torch.nn.TransformerDecoderLayer(32, 4, 96, 0, batch_first=True, norm_first=True).eval()
    theirs.self_attn.in_proj_weight = block.own_in[1].weight
    theirs.self_attn.out_proj.weight = block.own_out.weight
    theirs.multihead_attn.in_proj_weight.data = torch.cat([block.cross_in[1].weight, ours.slot_keys_values.weight])
    theirs.multihead_attn.out_proj.weight = block.cross_out.weight
    theirs.linear1 = block.mlp.up
    theirs.linear2 = block.mlp.down
    inputs, slots, present = torch.randn(2, 9, 32), torch.randn(2, 3, 32), torch.tensor([[1, 1, 1], [1, 0, 0]]).bool()
    causal = torch.nn.Transformer.generate_square_subsequent_mask(9)
    expected = ours.logits(theirs(inputs, slots, causal, memory_key_padding_mask=~present))
    torch.testing.assert_close(ours.run_blocks(inputs, ours.condition(slots, present).slots, present, [None]), expected)
