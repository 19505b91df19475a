"""A stage's curves, captions and maps, in a file for TensorBoard."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary


class Board:
    """It writes at once. torch's SummaryWriter leaves that to a thread, in which a full disk ends in a traceback."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._write(file_version="brain.Event:2")
        self._write(
            step=first_step, session_log=SessionLog(status=SessionLog.START)
        )  # hides a killed run's later steps

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        self._write(step=step, summary=summary.scalar(tag, value))

    def add_text(self, tag: str, text: str, step: int) -> None:
        self._write(step=step, summary=summary.text(tag, text))

    def add_image(self, tag: str, pixels: NDArray[np.uint8], step: int) -> None:
        self._write(step=step, summary=summary.image(tag, pixels, dataformats="HWC"))

    def _write(self, **fields: Any) -> None:
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
