"""A Space on ZeroGPU hardware does not start unless some handler asks for the GPU."""

import sys

import gradio as gr
import torch


def gpu_name() -> str:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else "none"


def add_gpu_handler() -> None:
    """The models stay on the processor: an answer takes less time there than the wait for a GPU, and costs no quota."""
    if spaces := sys.modules.get("spaces"):  # app.py imports it first, where it is installed
        name = gr.Textbox(visible=False)
        gr.Button(visible=False).click(spaces.GPU(duration=5)(gpu_name), None, name, api_visibility="private")
