import copy
import pickle
from collections import OrderedDict, defaultdict
from types import MappingProxyType

import pytest
import safetensors.torch
import torch

from progsmith.config import ModelSettings
from progsmith.models import build_network, derive_spec
from progsmith.models.recurrent import (
    GRU,
    LSTM,
    Core,
    CoreError,
    LSTMState,
    RecurrentDropout,
    Stack,
    TrainableState,
    unroll,
)
from progsmith.models.recurrent.nests import map_tensors


def awkward_nest(fill, *batch, dtype=torch.float32):
    def leaf(*shape):
        return torch.full((*batch, *shape), fill, dtype=dtype)

    return {
        "z.dotted": [leaf(2), (), None, 7],
        "a": OrderedDict([(2, LSTMState(leaf(), leaf(2, 3))), (1, defaultdict(list, x=leaf(1)))]),
        "count": torch.full(batch, int(fill)),
    }


def assert_same(actual, expected):
    """The `repr` shows every container's exact type and every mapping's order."""

    def shown(nest):
        return repr(map_tensors(lambda leaf: (leaf.dtype, leaf.tolist()), nest))

    assert shown(actual) == shown(expected)


def test_sonnet_report_the_state_has_the_container_type_of_its_core():
    core = LSTM(8, 16)
    state = TrainableState.for_core(core)(42)
    assert type(state) is type(core.initial_state(42)) is LSTMState
    assert_same(state, core.initial_state(42))


def test_sonnet_report_through_a_language_model_that_is_trained_saved_and_loaded(tmp_path):
    settings = ModelSettings(architecture="lstm", size="tiny", width=16, learned_initial_state=True)
    network = build_network(derive_spec(settings, 10, 100, "cpu"))
    assert_same(network.initial_state(42), network.core.initial_state(42))
    network(torch.randint(10, (42, 5))).sum().backward()
    torch.optim.SGD(network.parameters(), lr=0.1).step()
    safetensors.torch.save_file(network.state_dict(), tmp_path / "weights")

    loaded = build_network(network.spec)
    loaded.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"))

    assert_same(loaded.initial_state(42), network.initial_state(42))
    for state in loaded.initial_state(42):
        assert type(state) is LSTMState
        assert state.hidden.any()
        assert state.cell.any()


@pytest.mark.parametrize(
    "travel", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_any_nesting_comes_back_exactly(travel):
    assert_same(travel(TrainableState(awkward_nest(3)))(4), awkward_nest(3, 4))


def test_nesting_survives_saving_and_a_change_of_dtype():
    state = TrainableState(awkward_nest(0))
    saved = safetensors.torch.save(TrainableState(awkward_nest(5)).state_dict())
    state.load_state_dict(safetensors.torch.load(saved))
    assert len(list(state.parameters())) == 4
    assert_same(state.double()(2), awkward_nest(5, 2, dtype=torch.float64))


def test_bare_tensors_empty_states_and_read_only_mappings():
    assert_same(TrainableState.for_core(GRU(2, 3))(4), torch.zeros(4, 3))
    assert TrainableState.for_core(Stack([]))(4) == ()
    assert type(TrainableState(MappingProxyType({"x": torch.ones(1)}))(4)) is MappingProxyType


def test_a_cores_leaf_without_a_batch_axis_gets_none():
    class Counter(Core):
        def initial_state(self, batch_size):
            return torch.ones(batch_size), torch.tensor(2.0)

        def forward(self, input, state):
            return input, state

    assert_same(TrainableState.for_core(Counter())(3), Counter().initial_state(3))


def test_gradients_add_up_over_the_batch():
    state = TrainableState(torch.zeros(2))
    (state(3) * torch.tensor([[1.0, 2], [3, 4], [5, 6]])).sum().backward()
    assert next(state.parameters()).grad.tolist() == [9, 12]


def test_frozen_leaves_are_saved_but_never_updated():
    state = TrainableState.for_core(LSTM(1, 2), frozen=LSTMState(hidden=False, cell=True))
    state.requires_grad_(True)
    sum(state(3)).sum().backward()
    torch.optim.SGD(state.parameters(), lr=1).step()
    assert_same(state(1), LSTMState(torch.full((1, 2), -3.0), torch.zeros(1, 2)))
    assert len(state.state_dict()) == 2


@pytest.mark.parametrize(
    "frozen", [True, (True,), {"hidden": True, "cell": True}, (True, (True,)), (True, "no")]
)
def test_a_freeze_mask_of_another_shape_is_refused(frozen):
    with pytest.raises(CoreError, match="`frozen` does not fit"):
        TrainableState.for_core(LSTM(1, 2), frozen=frozen)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_editing_values_in_place_leaves_the_parameter_alone(batch_size):
    values = torch.zeros(2)
    state = TrainableState(values)
    values.add_(1)
    state(batch_size).add_(1)
    assert not state(1).any()


def test_dropout_masks_are_drawn_afresh_and_never_learned_or_saved():
    torch.manual_seed(0)
    core = Stack([RecurrentDropout(LSTM(2, 32), 0.5)])
    state = TrainableState.for_core(core)
    assert len(list(state.parameters())) == len(state.state_dict()) == 2
    masks = torch.cat([state(2)[0].mask.values for _ in range(2)])
    assert set(masks.unique().tolist()) == {0, 2}
    assert len(masks.unique(dim=0)) == 4
    unroll(core, torch.randn(3, 2, 2), state(2))[0].sum().backward()
    assert all(weight.grad.any() for weight in state.parameters())


def test_a_freeze_mask_needs_one_flag_for_a_dropout_mask():
    core = RecurrentDropout(LSTM(2, 3), 0.5)
    state = TrainableState.for_core(core, frozen=((True, False), True))
    assert len(list(state.parameters())) == 1
