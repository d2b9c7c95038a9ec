"""Run a benchmark with AVX2 and float32 only, as most laptops would.

    python benchmarks/avx2.py benchmarks/scale.py sizes

Every library reads its limit as it loads, and processes that the benchmark starts inherit them.
"""

import os
import subprocess
import sys

import numpy as np

NUMPY_FEATURES = np.show_config("dicts")["SIMD Extensions"].get("found", [])
LIMITS = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        name for name in NUMPY_FEATURES if name.startswith(("AVX512", "X86_V4"))
    ),
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(subprocess.call([sys.executable, *sys.argv[1:]], env=os.environ | LIMITS))
