"""Tensors that say they are on cuda:0 and hold real numbers on the CPU. Real CUDA autocast rules apply to them.

Use in a process of its own: `with pretend_cuda(): ...`. It needs no GPU, no driver and no CUDA build of PyTorch.
"""

import ctypes
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # these take CPU indices
STATE = threading.local()
OPERATIONS = set()  # every op that ran on the device


class OnCuda(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        self = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device="cuda:0"
        )
        self.held = held
        return self

    def tolist(self):
        return self.held.tolist()

    def backward(self):
        """Autograd wants CUDA streams for CUDA gradients, so they flow as plain tensors and are wrapped last."""
        nodes, found = [self.grad_fn], set()
        while nodes:
            if (node := nodes.pop()) is not None and node not in found:
                found.add(node)
                nodes += [parent for parent, _ in node.next_functions]
        leaves = [node.variable for node in found if hasattr(node, "variable")]
        with patch.object(STATE, "backward", True, create=True):
            grads = torch.autograd.grad(self, leaves, torch.ones(()), allow_unused=True)
        for leaf, grad in zip(leaves, grads, strict=True):
            leaf.grad = None if grad is None else OnCuda(grad.contiguous().clone())

    def __repr__(self):
        return f"OnCuda({self.held})"

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return run(op, args, kwargs)


def lstm_cell(from_input, from_hidden, c, input_bias=None, hidden_bias=None):
    assert len({t.dtype for t in (from_input, from_hidden, c, input_bias, hidden_bias)}) == 1, "CUDA wants one dtype"
    i, f, g, o = (from_input.float() + from_hidden + input_bias + hidden_bias).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    new = f * c + i * g
    return tuple(t.to(c.dtype) for t in (o * new.tanh(), new, torch.cat([i, f, g, o], 1)))


def lstm_cell_backward(dh, dc, c, new, gates, has_bias):
    i, f, g, o = gates.float().chunk(4, 1)
    dh, dc, t = (0 if dh is None else dh.float()), (0 if dc is None else dc.float()), new.float().tanh()
    dc = dc + dh * o * (1 - t * t)
    d = torch.cat([dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * t * o * (1 - o)], 1)
    return d.to(c.dtype), (dc * f).to(c.dtype), d.to(c.dtype).sum(0)


def summed_in_float32(op):
    """As CUDA's kernels do. A processor without instructions for half precision would take minutes."""

    def emulated(*args, **kwargs):
        dtype = next(arg.dtype for arg in args if isinstance(arg, torch.Tensor))
        assert all(arg.dtype == dtype for arg in args if isinstance(arg, torch.Tensor)), f"{op} wants one dtype"
        result = op(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
        return tree_map_only(torch.Tensor, lambda t: t.to(dtype), result)

    return emulated


PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.convolution, aten.convolution_backward)
CUDA_ONLY = {
    **{op: summed_in_float32(op) for op in PRODUCTS},
    aten._thnn_fused_lstm_cell: lstm_cell,
    aten._thnn_fused_lstm_cell_backward_impl: lstm_cell_backward,
    aten._softmax: lambda x, dim, up: (x.float() if up else x).softmax(dim),
    aten._log_softmax: lambda x, dim, up: (x.float() if up else x).log_softmax(dim),
    aten._softmax_backward_data: lambda g, y, dim, to: aten._softmax_backward_data(g, y, dim, y.dtype).to(to),
}


def run(op, args, kwargs):
    kwargs, packet = dict(kwargs or {}), op.overloadpacket
    if getattr(STATE, "backward", False):
        OPERATIONS.add(op)
        args, kwargs = tree_map_only(OnCuda, lambda t: t.held, (args, kwargs))
        return CUDA_ONLY.get(packet, op)(*args, **(kwargs | {"device": "cpu"} if "device" in kwargs else kwargs))
    tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    on_device = any(isinstance(t, OnCuda) for t in tensors)
    if packet in INDEXING:
        tensors = [args[0], *args[2:3]] if isinstance(args[0], OnCuda) else tensors
    if on_device and packet is not aten.copy_ and any(t.ndim and not isinstance(t, OnCuda) for t in tensors):
        raise RuntimeError(f"{op}: expected all tensors to be on the same device, but found cuda:0 and cpu")
    if on_device:
        OPERATIONS.add(op)
    if kwargs.get("device") is not None:
        on_device, kwargs["device"] = kwargs["device"].type == "cuda", torch.device("cpu")
    if not on_device and not any(isinstance(t, OnCuda) for t in tensors):
        return op(*args, **kwargs)
    plain_args, plain_kwargs = tree_map_only(OnCuda, lambda t: t.held, (args, kwargs))
    result = CUDA_ONLY.get(packet, op)(*plain_args, **plain_kwargs)
    if packet is aten.copy_:
        return args[0]
    if not on_device or result is None:
        return result
    return return_and_correct_aliasing(op, args, kwargs, tree_map_only(torch.Tensor, OnCuda, result))


class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return run(op, args, kwargs)


def swapping(module, *args, apply=torch.nn.Module._apply, **kwargs):
    """So that Module.to makes OnCuda parameters."""
    with patch.object(torch.__future__, "get_swap_module_params_on_conversion", lambda: True):
        return apply(module, *args, **kwargs)


def lend_a_device_guard():
    """A CPU-only build has no guard for CUDA, and torch asks for one at every move to a device.

    Python may register a guard only for the spare device type, so ours goes there and is then moved to CUDA's place.
    """
    kinds = torch._C._autograd.DeviceType

    class Guard(torch._C._acc.DeviceGuard):
        def type_(self):
            return kinds.CUDA

    guard = Guard()
    torch._C._acc.register_python_privateuseone_device_guard(guard)
    c10 = ctypes.CDLL(str(next(Path(torch.__file__).parent.glob("lib/libc10.*"))))
    spare, cuda = int(kinds.PrivateUse1), int(kinds.CUDA)
    guards = (ctypes.c_void_p * (spare + 1)).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    guards[cuda], guards[spare] = guards[spare], None
    return guard


# What these functions of torch.cuda return.
ANSWERS = {
    "_lazy_init": None,
    "current_device": 0,
    "device_count": 1,
    "empty_cache": None,
    "get_device_name": "pretend",
    "is_available": True,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "manual_seed_all": None,
    "mem_get_info": (2**33, 2**33),
    "set_device": None,
}


def returning(answer):
    return lambda *_, **__: answer


@contextmanager
def pretend_cuda():
    if not torch.version.cuda:
        STATE.guard = lend_a_device_guard()  # torch holds only a pointer to it
        torch.version.cuda = "pretend"
    torch._C._ensureCUDADeviceGuardSet()
    _setup_privateuseone_for_python_backend("decoy")  # or autograd asks the driver for CUDA's streams
    torch._C._set_only_lift_cpu_tensors(True)
    with (
        patch.multiple(torch.cuda, **{name: returning(answer) for name, answer in ANSWERS.items()}),
        patch.object(torch.accelerator, "current_accelerator", returning(torch.device("cuda"))),
        patch.object(torch.nn.Module, "_apply", swapping),
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.cudnn.flags(enabled=False),
        Mode(),
        torch.autograd.set_multithreading_enabled(False),
    ):
        yield
