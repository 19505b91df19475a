"""`train gpu-check` with these arguments. Like on_pretend_gpu.py, it needs a process of its own."""

from tests.tools.pretend_cuda import pretend_cuda
from train.cli import cli

with pretend_cuda():
    cli()
