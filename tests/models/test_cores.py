import math

import pytest
import torch
from torch import nn

from progsmith.errors import ProgsmithError
from progsmith.models.recurrent import (
    GRU,
    LSTM,
    RNN,
    Core,
    CoreError,
    LSTMState,
    RecurrentDropout,
    ResidualStack,
    SkipStack,
    Stack,
    detach,
    unroll,
)
from progsmith.models.recurrent.core import scan
from progsmith.models.recurrent.nests import map_tensors, tensors

close = torch.testing.assert_close

CORES = {
    "rnn": lambda: RNN(3, 4),
    "relu": lambda: RNN(3, 4, activation=torch.relu),
    "sine": lambda: RNN(3, 4, activation=torch.sin),
    "lstm": lambda: LSTM(3, 4),
    "projected": lambda: LSTM(3, 4, projection_size=2),
    "gru": lambda: GRU(3, 4),
    "dropout": lambda: RecurrentDropout(LSTM(3, 4), 0.5),
    "stack": lambda: Stack([LSTM(3, 4), lambda x: x.softmax(1), nn.Linear(4, 2), GRU(2, 5)]),
    "skip": lambda: SkipStack([LSTM(3, 4), RNN(7, 2)]),
    "residual": lambda: ResidualStack([LSTM(3, 3), GRU(3, 3)]),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=CORES)
def core(request, seeded):
    return CORES[request.param]()


class Accumulator(Core):
    """Has nested inputs, outputs and state, and a state leaf with no batch axis."""

    def initial_state(self, batch_size):
        return {"total": torch.zeros(batch_size, 2), "steps": torch.tensor(0), "unused": None}

    def forward(self, input, state):
        total = state["total"] + input["x"] * input["weight"][0][:, None]
        return [total, (-total,)], state | {"total": total, "steps": state["steps"] + 1}


def outline(state):
    return repr(map_tensors(lambda leaf: (leaf.shape, leaf.dtype, leaf.device), state))


def random_state(core, batch_size):
    state = core.initial_state(batch_size)
    return map_tensors(lambda leaf: torch.randn_like(leaf).requires_grad_(), state)


def assert_equal_to_stepwise(run, core, device="cpu", tolerance=1e-5):
    inputs, state = torch.randn(6, 2, 3, device=device, requires_grad=True), random_state(core, 2)
    sources = [inputs, *tensors(state), *core.parameters()]

    def with_gradients(result):
        loss = sum(leaf.sin().sum() for leaf in tensors(result))
        return result, torch.autograd.grad(loss, sources)

    fast, stepwise = run(inputs, state), scan(core, inputs, state)
    assert outline(fast) == outline(stepwise)
    close(with_gradients(fast), with_gradients(stepwise), atol=tolerance, rtol=tolerance)


def test_whole_sequences_match_single_steps_in_outputs_and_gradients(core):
    assert_equal_to_stepwise(core.run, core)


@pytest.mark.cuda
@pytest.mark.filterwarnings("error:RNN module weights")
def test_cudnn_matches_single_steps(core):
    assert_equal_to_stepwise(core.cuda().run, core, "cuda", tolerance=2e-2)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_the_projecting_kernel_that_cuda_uses_matches_single_steps():
    core = LSTM(3, 4, projection_size=2)
    assert_equal_to_stepwise(core._run_kernel, core)


@pytest.mark.parametrize(
    ("name", "kernel"), [("lstm", "aten::lstm"), ("rnn", "aten::rnn_tanh"), ("skip", "aten::lstm")]
)
def test_unroll_takes_the_fused_kernel(name, kernel):
    with torch.autograd.profiler.profile() as profile:
        unroll(CORES[name](), torch.randn(5, 2, 3))
    assert kernel in {event.name for event in profile.function_events}


def test_state_keeps_its_structure_and_type_across_steps(core):
    state = core.double().initial_state(5)
    _, after = core(torch.randn(5, 3).double(), state)
    assert outline(after) == outline(state)
    assert {leaf.dtype for leaf in tensors(state)} == {torch.float64}


def test_state_keeps_its_type_under_autocast():
    core = LSTM(3, 4)
    with torch.autocast("cpu", torch.bfloat16):
        _, state = unroll(core, torch.randn(2, 5, 3).bfloat16())
    assert outline(state) == outline(core.initial_state(5))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_autocast_does_not_lower_the_precision_of_the_fused_kernel(device):
    core, inputs = LSTM(3, 4).to(device), torch.randn(6, 5, 3, device=device)
    with torch.autocast(device, torch.bfloat16):
        outputs, _ = unroll(core, inputs)
    assert torch.equal(outputs, unroll(core, inputs)[0])


def filled(value):
    return lambda tensor: tensor.fill_(value)


def test_vanilla_core_by_hand():
    options = {"input_init": filled(2), "hidden_init": filled(3), "bias_init": filled(-4)}
    input, state = torch.tensor([[1.0]]), torch.tensor([[0.5]])
    output, after = RNN(1, 1, **options)(input, state)
    assert output is after
    assert output.item() == pytest.approx(math.tanh(-0.5))
    assert RNN(1, 1, activation=torch.abs, **options)(input, state)[0].item() == 0.5


def test_lstm_equals_torchs_cell_with_the_forget_bias_added_once():
    core, cell = LSTM(3, 2), nn.LSTMCell(3, 2)
    assert core.bias.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
    assert LSTM(3, 1, forget_bias=0.5, bias_init=filled(2)).bias.tolist() == [2, 2.5, 2, 2]
    cell.weight_ih, cell.weight_hh, cell.bias_ih = core.input_weight, core.hidden_weight, core.bias
    nn.init.zeros_(cell.bias_hh)
    input, state = torch.randn(5, 3), random_state(core, 5)
    output, after = core(input, state)
    assert after._fields == ("hidden", "cell")
    assert output is after.hidden
    close(tuple(after), cell(input, state))


def test_projection_narrows_only_the_hidden_state():
    outputs, state = unroll(LSTM(3, 8, projection_size=2), torch.randn(4, 5, 3))
    assert (outputs.shape, state.hidden.shape, state.cell.shape) == ((4, 5, 2), (5, 2), (5, 8))


def test_gru_resets_before_the_product_and_its_update_gate_weights_the_candidate():
    core = GRU(3, 4, bias_init=nn.init.normal_)
    x, h = torch.randn(3), torch.randn(4)
    w, u, b = (weight.chunk(3) for weight in (core.input_weight, core.hidden_weight, core.bias))
    update, reset = ((w[i] @ x + u[i] @ h + b[i]).sigmoid() for i in (0, 1))
    candidate = (w[2] @ x + u[2] @ (reset * h) + b[2]).tanh()
    close(core(x[None], h[None])[0][0], (1 - update) * h + update * candidate)


@pytest.mark.parametrize("kind", [RNN, LSTM, GRU])
@pytest.mark.parametrize(
    ("input", "message"),
    [
        (torch.zeros(2, 3, dtype=torch.int64), "input is torch.int64"),
        (torch.zeros(2, 3, dtype=torch.float64), "input is torch.float64"),
        (torch.zeros(2, 5), r"shape \[batch, 3\], not \[2, 5\]"),
        (torch.zeros(7, 3), "needs a state of the shapes"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(kind, input, message):
    core = kind(3, 4)
    with pytest.raises(ProgsmithError, match=message):
        core(input, core.initial_state(2))


def test_stack_chains_cores_and_functions_with_one_state_for_each_core():
    first, second, input = LSTM(3, 4), RNN(4, 2), torch.randn(5, 3)
    stack = Stack([first, torch.neg, second])
    state = random_state(stack, 5)
    hidden, first_state = first(input, state[0])
    expected, second_state = second(-hidden, state[1])
    close(stack(input, state), (expected, (first_state, second_state)))
    with pytest.raises(CoreError, match="tuple of 2"):
        stack(input, state[:1])


def test_stack_without_cores_has_an_empty_state():
    stack, inputs = Stack([torch.neg]), torch.randn(4, 5, 3)
    assert stack.initial_state(5) == ()
    close(unroll(stack, inputs), (-inputs, ()))


def test_stack_drops_outputs_only_in_training():
    stack, inputs = Stack([RNN(3, 50)], dropout=0.5), torch.randn(4, 5, 3)
    assert 0.4 < (unroll(stack, inputs)[0] == 0).float().mean() < 0.6
    assert unroll(stack.eval(), inputs)[0].all()


def test_skip_connections_show_the_input_to_every_layer():
    cores, inputs = [RNN(3, 4), GRU(7, 2), LSTM(5, 6)], torch.randn(4, 5, 3)
    outputs = [unroll(cores[0], inputs)[0]]
    for core in cores[1:]:
        outputs.append(unroll(core, torch.cat([inputs, outputs[-1]], -1))[0])
    close(unroll(SkipStack(cores), inputs)[0], torch.cat(outputs, -1))
    close(unroll(SkipStack(cores, join_outputs=False), inputs)[0], outputs[-1])


def test_residual_layers_add_their_input():
    cores, inputs = [RNN(3, 3), LSTM(3, 3)], torch.randn(4, 5, 3)
    middle = inputs + unroll(cores[0], inputs)[0]
    close(unroll(ResidualStack(cores), inputs)[0], middle + unroll(cores[1], middle)[0])


def test_residual_layer_of_another_width_is_refused_even_if_it_would_broadcast():
    with pytest.raises(CoreError, match="shape of its input"):
        unroll(ResidualStack([RNN(3, 1)]), torch.randn(4, 5, 3))


@pytest.mark.parametrize("kind", [SkipStack, ResidualStack])
def test_connected_stacks_take_only_cores(kind):
    with pytest.raises(CoreError, match="only cores, not Linear"):
        kind([RNN(3, 3), nn.Linear(3, 3)])


def test_recurrent_dropout_scales_the_hidden_state_by_one_mask_and_spares_the_cell():
    inner, inputs = LSTM(3, 40), torch.randn(4, 5, 3)
    core = RecurrentDropout(inner, 0.75)
    start = core.initial_state(5)
    mask, expected = start.mask.values, start.core
    assert set(mask.unique().tolist()) == {0, 4}
    assert not torch.equal(mask, core.initial_state(5).mask.values)
    for input in inputs:
        _, expected = inner(input, LSTMState(expected.hidden * mask, expected.cell))
    close(unroll(core, inputs, start)[1].core, expected)
    close(unroll(core.eval(), inputs, start)[0], unroll(inner, inputs)[0])
    assert list(core.parameters()) == list(inner.parameters())


def test_recurrent_dropout_keeps_a_gru_bounded():
    outputs, _ = unroll(RecurrentDropout(GRU(3, 8), 0.8), torch.randn(50, 4, 3))
    assert outputs.abs().max() <= 1


@pytest.mark.parametrize("rate", [-0.1, 1.0, math.nan])
def test_dropout_rate_out_of_range_is_refused(rate):
    with pytest.raises(ValueError, match="less than 1"):
        RecurrentDropout(LSTM(3, 4), rate)


def test_recurrent_dropout_works_compiled():
    core, input = RecurrentDropout(LSTM(3, 4), 0.5), torch.randn(2, 3)
    state = random_state(core, 2)
    close(torch.compile(core, backend="eager", fullgraph=True)(input, state), core(input, state))


def test_finished_rows_keep_their_state_and_repeat_their_output(core):
    inputs, state, lengths = torch.randn(5, 3, 3), random_state(core, 3), [5, 2, 0]
    outputs, last = unroll(core, inputs, state, lengths=lengths)

    def row(nest, index):
        return map_tensors(lambda leaf: leaf[index], nest)

    for index, length in enumerate(lengths[:2]):
        expected, expected_last = unroll(core, inputs[:length], state)
        close(outputs[:, index], expected[torch.arange(5).clamp(max=length - 1), index])
        close(row(last, index), row(expected_last, index))
    assert not outputs[:, 2].any()
    close(row(last, 2), row(state, 2))


def test_nan_in_padding_reaches_neither_outputs_nor_gradients(core):
    inputs = torch.randn(4, 2, 3)
    inputs[2:, 0] = inputs[:, 1] = math.nan
    result = tensors(unroll(core, inputs.requires_grad_(), lengths=torch.tensor([2, 0])))
    gradients = torch.autograd.grad(sum(x.sum() for x in result), [inputs, *core.parameters()])
    assert all(x.isfinite().all() for x in [*result, *gradients])


@pytest.mark.parametrize(("lengths", "totals"), [(None, [6, 6]), ([1, 2], [2, 4])])
def test_nested_inputs_and_state_leaves_of_rank_zero(lengths, totals):
    inputs = {"x": torch.ones(3, 2, 2), "weight": (torch.full((3, 2), 2.0),)}
    outputs, state = unroll(Accumulator(), inputs, lengths=lengths)
    assert outline(state) == outline(Accumulator().initial_state(2))
    assert state["steps"] == 3
    assert state["total"][:, 0].tolist() == outputs[0][-1, :, 0].tolist() == totals
    close(outputs[1], (-outputs[0],))


@pytest.mark.parametrize(
    ("inputs", "lengths", "message"),
    [
        (torch.zeros(0, 2, 3), None, "at least one step"),
        ((torch.zeros(4, 2, 3), torch.zeros(5, 2, 3)), None, "numbers of steps"),
        (torch.zeros(3), None, "time, batch"),
        (torch.zeros(4, 2, 3), [1], "2 integers"),
        (torch.zeros(4, 2, 3), [1.5, 1], "2 integers"),
        (torch.zeros(4, 2, 3), [5, 1], "from 0 to 4"),
        (torch.zeros(4, 2, 3), [-1, 1], "from 0 to 4"),
    ],
)
def test_bad_sequences_are_refused(inputs, lengths, message):
    with pytest.raises(CoreError, match=message):
        unroll(RNN(3, 4), inputs, lengths=lengths)


def test_detached_state_carries_values_but_no_gradient_to_the_next_window(core):
    first, second = torch.randn(2, 3, 2, 3)
    start = core.initial_state(2)
    _, carried = unroll(core, first.requires_grad_(), start)
    outputs, _ = unroll(core, second, detach(carried))
    outputs.sum().backward()
    assert first.grad is None
    close(outputs, unroll(core, torch.cat([first, second]), start)[0][3:])
