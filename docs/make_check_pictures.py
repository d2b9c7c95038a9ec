"""Draw the pictures of checks.md from simulated data: python docs/make_check_pictures.py"""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import torch
from scipy import ndimage

import napari_hush as hush
from napari_hush.checks import examine
from napari_hush.data import Plan
from napari_hush.data.image import Image
from napari_hush.data.sampling import sample
from napari_hush.noise import measure_noise
from napari_hush.noise.scaling import Normalisation
from napari_hush.predict.denoiser import Denoiser
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens

CPU = torch.device("cpu")
SIZE, PEAK, CAPTION = 160, 60, 16


def denoised(pixels: np.ndarray, checked: bool = True) -> np.ndarray:
    """The pretrained network's result for an image or its repeats, with or without the checks."""
    if checked:
        model = hush.train(pixels, "RYX"[-pixels.ndim :], method="pretrained")
        return model.merge(pixels, "RYX") if pixels.ndim > 2 else model.predict(pixels)
    plane = pixels.reshape(-1, SIZE, SIZE).mean(0).astype(np.float32)
    plan = Plan(noise=measure_noise([plane], grain="specimen").lower)
    scaling = Normalisation.of(sample([Image(plane, "YX")], 0, plane.size), plan.noise_curve)
    return Denoiser.untrained(plan, scaling, CPU)(plane[None]).result("viewing")[0].numpy()


def autocorrelation(pixels: np.ndarray) -> np.ndarray:
    table = examine([Image(pixels, "YX")], CPU).noise[0].autocorrelation
    return ndimage.zoom(table, SIZE / len(table), order=0, grid_mode=True, mode="nearest") * PEAK


def save(name: str, panels: dict[str, np.ndarray], white: float = PEAK) -> None:
    sheet = PIL.Image.new("L", ((SIZE + 4) * len(panels) - 4, SIZE + CAPTION), 255)
    for index, (caption, pixels) in enumerate(panels.items()):
        grey = (np.clip(pixels / white, 0, 1) ** 0.8 * 255).astype(np.uint8)
        sheet.paste(PIL.Image.fromarray(grey), (index * (SIZE + 4), CAPTION))
        PIL.ImageDraw.Draw(sheet).text((index * (SIZE + 4), 2), caption, 0)
    sheet.save(Path(__file__).parent / "images" / f"check-{name}.png", optimize=True)


def compare(name: str, caption: str, pixels: np.ndarray, white: float = PEAK) -> None:
    recorded = pixels.reshape(-1, SIZE, SIZE)[0]
    panels = {"without the check": denoised(pixels, False), "with it": denoised(pixels)}
    save(name, {caption: recorded, **panels}, white)


def main() -> None:
    rng = np.random.default_rng(0)
    scene = specimens(Rng(3), 8, 1, SIZE)[2, 0].numpy()
    scene = PEAK * (scene - np.quantile(scene, 0.4)).clip(0) / np.quantile(scene, 0.995)

    def expose(light: np.ndarray, read: float = 2) -> np.ndarray:
        return rng.poisson(light) + rng.normal(0, read, light.shape)

    light = scene + 8
    noise = expose(light) - light
    correlated = light + 3 * ndimage.gaussian_filter(noise, 0.9)
    striped = light + noise + rng.normal(0, 3, (SIZE, 1))
    panels = {"its autocorrelation": autocorrelation(correlated), "denoised": denoised(correlated)}
    save("correlation", {"recorded": correlated, **panels})
    save("stripes", {"recorded": striped, "denoised": denoised(striped)})

    repeats = expose(np.stack([light] * 4))
    patterned = repeats + rng.normal(0, 4, light.shape)
    panels = {"mean of 4, no pattern": repeats.mean(0), "mean of 4, pattern": patterned.mean(0)}
    save("pattern", {"one repeat": patterned[0], **panels})

    hot = expose(light)
    hot[tuple(rng.integers(SIZE, size=(2, 40)))] = 4095
    compare("hot-pixels", "recorded", hot)
    compare("clipping", "noise cut off at zero", expose(scene, 6).clip(0), PEAK / 3)
    compare(
        "drift",
        "first of 4 repeats",
        expose(np.stack([np.roll(light, 3 * i, 1) for i in range(4)])),
    )
    y, x = np.indices(light.shape)
    walker = [PEAK * np.exp(-((y - 40) ** 2 + (x - 30 - 30 * i) ** 2) / 30) for i in range(4)]
    compare("change", "first of 4 repeats", expose(light + np.stack(walker)))


if __name__ == "__main__":
    main()
