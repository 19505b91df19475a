import sys

import numpy as np
import torch

from tests.frozen import FROZEN, answers

torch.cpu._is_avx512_bf16_supported = lambda: False
for name in sys.argv[1:]:
    with (FROZEN / name / "answers.npz").open("xb") as file:
        np.savez_compressed(file, **answers(name))
