"""No denoising."""


def denoise(run):
    return run.noisy
