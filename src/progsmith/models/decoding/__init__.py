"""Running a network one token at a time over many samples at once."""

import torch

from progsmith.errors import SettingsError
from progsmith.models.decoding.decoder import Decoder
from progsmith.models.decoding.paged import PagedDecoder
from progsmith.models.decoding.ragged import RaggedDecoder
from progsmith.models.decoding.snapshots import SnapshotDecoder
from progsmith.models.gpus import has_bfloat16
from progsmith.models.network import Network
from progsmith.models.pretrained.network import PretrainedNetwork
from progsmith.models.recurrent_network import RecurrentNetwork
from progsmith.models.transformer import Transformer

__all__ = ["Decoder", "make_decoder"]


def make_decoder(network: Network, slots: int, max_length: int, device: torch.device) -> Decoder:
    """Make the fastest decoder for this network and device. It copies the weights."""
    try:
        return _choose(network, slots, max_length, device)
    except torch.OutOfMemoryError:
        raise SettingsError(
            f"{device} has too little memory for {slots:,} samples of {max_length:,} tokens"
            " at once; lower either"
        ) from None


def _choose(network: Network, slots: int, max_length: int, device: torch.device) -> Decoder:
    if isinstance(network, PretrainedNetwork):
        from progsmith.models.decoding.pretrained import PretrainedDecoder

        return PretrainedDecoder(network, slots, max_length, device)
    if isinstance(network, RecurrentNetwork):
        # Recurrent activations are bounded, and sums over many steps want float16's precision.
        dtype = torch.float32 if device.type == "cpu" else torch.float16
        return SnapshotDecoder(network, slots, max_length, device, dtype)
    assert isinstance(network, Transformer)
    if device.type == "cpu":
        return RaggedDecoder(network, slots, max_length, threads=torch.get_num_threads())
    # Squared activations can overflow float16, so it serves only where bfloat16 is emulated.
    dtype = torch.bfloat16 if has_bfloat16(device) else torch.float16
    return PagedDecoder(network, slots, max_length, device, dtype)
