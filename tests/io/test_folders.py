import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from napari_hush import HushError, io


def save(folder, names, planes):
    for name, plane in zip(names, planes, strict=True):
        if name.endswith(".png"):
            PIL.Image.fromarray(plane).save(folder / name)
        else:
            tifffile.imwrite(folder / name, plane)


@pytest.mark.parametrize(
    ("pattern", "shape", "axes", "guessed"),
    [
        ("cell 7_{}.png", (12,), "TYX", True),
        ("Series014_z{:03}_ch{:02}.tif", (11, 2), "ZCYX", False),
        ("a_t{}_z{}_c{}.tif", (2, 3, 2), "TZCYX", False),
        ("img_{:09}_Cy{}_{:03}.tif", (2, 2, 3), "TCZYX", False),
    ],
)
def test_numbered_planes_are_one_stack(tmp_path, noise, pattern, shape, axes, guessed):
    pixels = noise(*shape, 8, 9)
    save(tmp_path, [pattern.format(*at) for at in np.ndindex(shape)], pixels.reshape(-1, 8, 9))
    (tmp_path / "metadata.txt").write_text("notes")
    assert io.is_plane_folder(tmp_path)
    image = io.read(tmp_path)
    assert (image.axes, image.axes_guessed) == (axes, guessed)
    np.testing.assert_array_equal(image.data, pixels)
    with pytest.raises(HushError, match="inside an input"):
        io.write(tmp_path / "out.tif", image)


@pytest.mark.parametrize(
    ("names", "widths", "cause"),
    [
        (["control.tif", "treated.tif"], [8, 8], "not one run of numbered planes"),
        (["a1.tif", "a2.tif"], [8, 9], r"a2.tif is \(8, 9\)"),
        (["z0_c0.tif", "z0_c1.tif", "z1_c0.tif"], [8, 8, 8], "planes are missing"),
        (["z0.tif", "z1.tif", "z3.tif"], [8, 8, 8], "plane number 2 is missing"),
        ([], [], "no image files"),
    ],
)
def test_folders_that_are_no_stack(tmp_path, noise, names, widths, cause):
    save(tmp_path, names, [noise(8, width) for width in widths])
    assert not io.is_plane_folder(tmp_path)
    with pytest.raises(HushError, match=cause):
        io.read(tmp_path)


@pytest.mark.parametrize(("name", "shape"), [("movie", (6, 8, 8)), ("field", (8, 8))])
def test_numbered_stacks_and_fields_are_separate_images(tmp_path, noise, name, shape):
    save(tmp_path, [f"{name}1.tif", f"{name}2.tif"], noise(2, *shape))
    assert not io.is_plane_folder(tmp_path)


def test_sparse_numbers_are_in_natural_order(tmp_path, noise):
    save(tmp_path, ["p_a1.tif", "p_a2.tif", "p_a10.tif"], noise(3, 8, 8))
    np.testing.assert_array_equal(io.read(tmp_path).data, noise(3, 8, 8))


def test_find_images(tmp_path, noise):
    save(tmp_path, ["a10.tif", "a2.TIF", "._a2.tif", ".a.tif.0123abcd.partial"], noise(4, 8, 8))
    zarr.create_array(tmp_path / "b.zarr", data=noise(8, 8))
    for name in ("damaged.tif", "damaged.nd2", "notes.txt", "set.companion.ome"):
        (tmp_path / name).write_bytes(b"II*\0\xff")
    (tmp_path / "results").mkdir()
    found = [path.name for path in io.find_images(tmp_path)]
    assert found == ["a2.TIF", "a10.tif", "b.zarr", "damaged.nd2", "damaged.tif"]
    with pytest.raises(HushError, match="does not exist"):
        io.find_images(tmp_path / "nowhere")
