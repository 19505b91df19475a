"""Linear layers whose weights are laid out once for the processor's kernels. torch would do that at every call."""

import platform

import torch
from torch import Tensor, nn

from captioning.models.backbones import CELLS

# transformers' blocks that compute fc2(activation(fc1(x))), and oneDNN's name for each form of GELU.
_FEED_FORWARD = ("SiglipMLP", "Dinov2MLP")
_GELU_FORMS = {"GELUActivation": "none", "GELUTanh": "tanh"}


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # These are the two operators that torch.compile would put here.
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, CELLS)  # noqa: SLF001
        self.bias = linear.bias
        self.gelu_form = ""  # if set, GELU is applied to each output as it is made, without a second pass over memory

    def forward(self, inputs: Tensor) -> Tensor:
        linear_and_then = torch.ops.mkldnn._linear_pointwise  # noqa: SLF001
        activation = "gelu" if self.gelu_form else "none"
        outputs: Tensor = linear_and_then(inputs, self.packed, self.bias, activation, [], self.gelu_form)
        return outputs


def pack_linear_layers(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Of a frozen network, where oneDNN has kernels for it. It can then no longer be moved or cast."""
    is_x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if not (is_x86 and torch.backends.mkldnn.is_available()):
        return
    if dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()):  # noqa: SLF001
        for module in list(network.modules()):
            for name, child in module.named_children():
                if type(child) is nn.Linear:  # attention reads the weights of its subclass directly
                    setattr(module, name, PackedLinear(child))
            if type(module).__name__ in _FEED_FORWARD:
                _fuse_gelu(module)
        # The other weights are views of their file, and would keep all of it in memory beside the packed copies.
        for weights in network.parameters():
            weights.data = weights.data.clone()


def _fuse_gelu(block: nn.Module) -> None:
    for name, child in block.named_children():
        if form := _GELU_FORMS.get(type(child).__name__):
            assert isinstance(block.fc1, PackedLinear)
            block.fc1.gelu_form = form
            setattr(block, name, nn.Identity())
