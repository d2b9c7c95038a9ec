"""The methods as users meet them. Kept apart from their code, which needs torch."""

METHODS = {
    "auto": "Automatic",
    "noise2noise": "Noise2Noise",
    "blind-spot": "Blind spot",
    "blind2unblind": "Blind2Unblind",
    "supervised": "Supervised",
    "synthetic": "Synthetic noise",
    "pretrained": "Pretrained only",
    "classical": "Classical filter",
}
