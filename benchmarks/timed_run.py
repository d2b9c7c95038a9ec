"""One default run through the API on a .npy file. Prints the seconds to check, train and predict.

It imports torch first, as a user's script may, and works with any version of napari-hush.
"""

import json
import sys
import time

import numpy as np
import torch

if torch.backends.cpu.get_cpu_capability() == "AVX2":
    # Under avx2.py. Earlier versions ask the hardware, and would emulate bfloat16.
    torch.cpu._is_avx512_bf16_supported = lambda: False

import napari_hush as hush


def stages(pixels, axes):
    marks = [time.perf_counter()]
    training = hush.Training(pixels, axes)
    marks.append(time.perf_counter())
    list(training.run())
    marks.append(time.perf_counter())
    training.model.predict(pixels, axes)
    return np.diff([*marks, time.perf_counter()])


if __name__ == "__main__":
    path, axes = sys.argv[1:]
    pixels = np.load(path)
    hush.denoise(pixels.reshape(-1, *pixels.shape[-2:])[0, :64, :64], steps=4)
    print(json.dumps(stages(pixels, axes).tolist()))
