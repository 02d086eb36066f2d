import copy

import pytest
import safetensors.torch
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from progsmith.config import ModelSettings
from progsmith.models import ModelSpec, build_network, derive_spec
from progsmith.models.transformer import attend_causally, attend_in_bands, band_mask

VARIANTS = [
    {},
    {"dropout": 0.1, "width": 48},
    {"architecture": "lstm", "learned_initial_state": True, "dropout": 0.1},
    {"architecture": "lstm", "projection": 16, "connections": "residual"},
    {"architecture": "gru", "recurrent_dropout": 0.1, "learned_initial_state": True},
    {"architecture": "rnn", "connections": "skip"},
]
every_variant = pytest.mark.parametrize("options", VARIANTS, ids=str)


def tiny(**options):
    torch.manual_seed(0)
    return build_network(derive_spec(ModelSettings(size="tiny", **options), 20, 1000, "cpu"))


def loss_of(network, ids):
    return functional.cross_entropy(network(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())


@every_variant
def test_learns_to_count_and_every_weight_takes_part(options):
    network = tiny(**options)
    ids = (torch.arange(13) + torch.arange(0, 20, 5)[:, None]) % 20
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    assert loss_of(network, ids) > 2.5
    for _ in range(40):
        optimizer.zero_grad()
        loss_of(network, ids).backward()
        optimizer.step()
    assert all(weight.grad.any() for weight in network.parameters())
    assert loss_of(network.eval(), ids) < 0.2


@every_variant
def test_logits_depend_on_no_later_token_and_no_other_row(options):
    network = tiny(**options).eval()
    ids = torch.randint(20, (2, 10))
    changed = ids.clone()
    changed[0, 6] = (ids[0, 6] + 1) % 20
    differs = (network(ids) != network(changed)).any(dim=-1)
    assert differs.tolist() == [[False] * 6 + [True] * 4, [False] * 10]


@every_variant
def test_weights_survive_safetensors(options, tmp_path):
    network = tiny(**options).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    safetensors.torch.save_file(network.state_dict(), tmp_path / "weights")
    loaded = build_network(ModelSpec.from_json(network.spec.to_json())).eval()
    loaded.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"))
    ids = torch.randint(20, (2, 9))
    assert torch.equal(loaded(ids), network(ids))


@every_variant
def test_trains_under_autocast(options):
    network, ids = tiny(**options).eval(), torch.randint(20, (2, 9))
    with torch.autocast("cpu", torch.bfloat16):
        loss = loss_of(network, ids)
    loss.backward()
    assert loss.item() == pytest.approx(loss_of(network, ids).item(), abs=0.05)
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("time", [1, 128, 300])
def test_banded_attention_equals_causal_attention_and_is_fused(time):
    spec = tiny(context=512).spec
    parts = [torch.randn(2, time, heads, 16, requires_grad=True) for heads in (spec.heads, 1, 1)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        banded = attend_in_bands(band_mask(spec, time, parts[0]), *parts)
    causal = attend_causally(*parts)
    direction = torch.randn_like(causal)
    torch.testing.assert_close(
        [banded, *torch.autograd.grad(banded, parts, direction)],
        [causal, *torch.autograd.grad(causal, parts, direction)],
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("context", [5, 150])
def test_a_layer_sees_exactly_the_last_context_tokens_wherever_they_are(context):
    network = tiny(layers=1, context=context).eval()
    ids = torch.randint(20, (1, 300))
    logits = network(ids)[0]
    for end in (257, 300):
        torch.testing.assert_close(logits[end - 1], network(ids[:, end - context : end])[0, -1])


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:RNN module weights")
@every_variant
def test_cuda_graph_under_autocast_gives_the_gradients_of_the_cpu(options):
    reference, ids = tiny(**options).eval(), torch.randint(20, (4, 33))
    network, device_ids = copy.deepcopy(reference).cuda(), torch.zeros_like(ids).cuda()

    def step():
        network.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = loss_of(network, device_ids)
        loss.backward()

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    device_ids.copy_(ids)
    graph.replay()
    loss_of(reference, ids).backward()
    for weight, expected in zip(network.parameters(), reference.parameters(), strict=True):
        assert (weight.grad.cpu() - expected.grad).norm() < 0.15 * expected.grad.norm()
