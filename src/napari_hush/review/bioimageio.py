"""A model as a bioimage.io package, for deepImageJ, ilastik and others. It works plane by plane."""

import warnings
from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from zipfile import ZipFile

import numpy as np
import torch
from torch import Tensor, nn

from napari_hush import __version__, io
from napari_hush.data import Masked, Plan, Preset
from napari_hush.errors import HushError
from napari_hush.model import Model
from napari_hush.nets import (
    CONSERVATION_SPACING,
    Network,
    build,
    weights_of,
)
from napari_hush.predict import Denoised, Denoiser, View
from napari_hush.review.methods_text import methods_paragraph
from napari_hush.review.record import result_record
from napari_hush.simulate import Rng, specimens

_SIDE = 256


class _Standalone(nn.Module):
    """From (batch, channel, Y, X) in the data's units to the same, in float32."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.networks = nn.ModuleList()
        self.denoisers, self.purpose = [], Preset.of(model.settings.get("preset", {})).purpose
        for channel in model.channels:
            known, cpu = channel.precedent, torch.device("cpu")
            plan = Plan(noise=known.noise, kept_lines=known.kept_lines)
            denoiser = Denoiser(channel.network, cpu, known.normalisation, plan).for_stills
            if not isinstance(trained := denoiser.network, Network):
                raise HushError("A classical filter is no network, so it cannot be exported.")
            network = build(weights_of(trained), cpu, trained.name)
            network.precision = torch.float32
            self.denoisers.append(replace(denoiser, network=network))
            self.networks.append(cast(Network, self.denoisers[-1].network))

    def forward(self, images: Tensor) -> Tensor:
        results = []
        for index, denoiser in enumerate(self.denoisers):
            planes = images[:, index]
            view = View(Masked(planes, planes, planes.isnan()), planes)
            results.append(Denoised(denoiser, view).uncorrected(self.purpose))
        return torch.stack(results, 1)


def export_model(model: Model, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a zip file with TorchScript weights. Its test images are simulated, not the user's."""
    try:
        from bioimageio.spec import save_bioimageio_package
    except ImportError:
        raise HushError(
            'Exporting needs one more package: `pip install "bioimageio.spec"`.'
        ) from None
    io.check_output(path := Path(path), overwrite)
    module, rng = _Standalone(model).eval().requires_grad_(False), Rng(0)
    shape = 1, len(model.channels), _SIDE, _SIDE
    example = 2 * specimens(rng, shape[1], 1, _SIDE).view(shape) + rng.normal(*shape)
    for plane, denoiser in zip(example[0], module.denoisers, strict=True):
        plane.mul_(denoiser.normalisation.unit).add_(denoiser.normalisation.mean)

    with TemporaryDirectory() as temporary, warnings.catch_warnings():
        # TorchScript is deprecated, yet it is what the programs that read these packages run.
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        # The chain branches on missing pixels. The package takes none, and says so.
        warnings.filterwarnings("ignore", ".*a Python boolean", torch.jit.TracerWarning)
        # bioimageio.spec leaves its files for Python to close. A warning about that, if raised,
        # would hold them open, and Windows could not remove the folder.
        warnings.simplefilter("ignore", ResourceWarning)
        folder = Path(temporary)
        np.save(folder / "input.npy", example.numpy())
        np.save(folder / "output.npy", module(example).numpy())
        _save_torchscript(torch.jit.trace(module, example), folder / "weights.pt")
        methods = methods_paragraph(
            [result_record(model, Preset(purpose=module.purpose), None, None, 1)]
        )
        notes = f"# Denoiser\n\n{methods}\n\n# Validation\n\n{_CAUTION}\n"
        (folder / "README.md").write_text(notes, encoding="utf-8")
        save_bioimageio_package(_description(model, folder), output_path=folder / "model.zip")
        io.write_bytes(path, (folder / "model.zip").read_bytes(), overwrite)


def _save_torchscript(module: Any, path: Path) -> None:
    """Without its debugging records, whose paths would publish the user's account name."""
    # Through a buffer, because on Windows torch cannot open a path with letters outside ASCII.
    torch.jit.save(module, buffer := BytesIO())
    with ZipFile(buffer) as saved, ZipFile(path, "w") as archive:
        for name in saved.namelist():
            if not name.endswith(".debug_pkl"):
                archive.writestr(name, saved.read(name))


_CAUTION = (
    "This package denoises and refits each plane on its own, as napari-hush does a single image. "
    "It does not measure the noise, use other slices or frames, or treat hot, clipped, blank or "
    "missing pixels, blinks or ripples. Use it on images from the instrument that it was trained "
    "for, and look at what it removes."
)


def _description(model: Model, folder: Path) -> Any:
    from bioimageio.spec.model import v0_5 as spec

    names = [f"channel{index + 1}" for index in range(len(model.channels))]
    leading: list[Any] = [spec.BatchAxis(), spec.ChannelAxis(channel_names=names)]
    size = spec.ParameterizedSize(min=_SIDE, step=CONSERVATION_SPACING)
    noisy = spec.InputTensorDescr(
        id=spec.TensorId("noisy"),
        axes=[*leading, *(spec.SpaceInputAxis(id=spec.AxisId(axis), size=size) for axis in "yx")],
        test_tensor=spec.FileDescr(source=folder / "input.npy"),
    )
    plane = [
        spec.SpaceOutputAxisWithHalo(
            id=spec.AxisId(axis),
            halo=Network.halo,
            size=spec.SizeReference(tensor_id=noisy.id, axis_id=spec.AxisId(axis)),
        )
        for axis in "yx"
    ]
    denoised = spec.OutputTensorDescr(
        id=spec.TensorId("denoised"),
        axes=[*leading, *plane],
        test_tensor=spec.FileDescr(source=folder / "output.npy"),
    )
    weights = spec.TorchscriptWeightsDescr(
        source=folder / "weights.pt", pytorch_version=spec.Version(torch.__version__.split("+")[0])
    )
    return spec.ModelDescr(
        name=f"napari-hush {model.method} denoiser",
        description=f"Denoises microscopy images. Trained with napari-hush {__version__}.",
        documentation=spec.FileDescr(source=folder / "README.md"),
        license=spec.LicenseId("BSD-3-Clause"),
        tags=["denoising", "microscopy"],
        inputs=[noisy],
        outputs=[denoised],
        weights=spec.WeightsDescr(torchscript=weights),
    )
