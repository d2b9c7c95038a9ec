# For conda-forge. .ci/release fills in the version and the checksum, as build/recipe.yaml.
context:
  version: "0"

package:
  name: napari-hush
  version: ${{ version }}

source:
  url: https://pypi.org/packages/source/n/napari-hush/napari_hush-${{ version }}.tar.gz
  sha256: "0"

build:
  noarch: python
  number: 0
  script: python -m pip install . --no-deps --no-build-isolation -vv
  python:
    entry_points:
      - napari-hush = napari_hush.cli:main

requirements:
  host:
    - python 3.11.*
    - hatchling
    - pip
  # Those of pyproject.toml, but for liffile and czifile: conda-forge lacks the one, and its release
  # of the other does not load. Hush starts without them, and asks for them at a LIF or CZI file.
  run:
    - python >=3.11
    - av >=14.2
    - dask-core >=2024.12
    - h5py >=3.11
    - hdf5plugin >=5
    - imagecodecs >=2024.12.30
    - lazy_loader >=0.4
    - magicgui >=0.10
    - mrc >=0.3.1
    - mrcfile >=1.5.3
    - napari-base >=0.6
    - natsort >=8.4
    - nd2 >=0.10.3
    - numpy >=1.26.4
    - pillow >=10.4
    - psutil >=6
    - pyqtgraph >=0.13.7
    - pywavelets >=1.6
    - qtpy >=2.4.1
    - safetensors >=0.4.5
    - scikit-image >=0.24
    - scipy >=1.13.1
    - superqt >=0.7.1
    - tifffile >=2025.5.21
    - pytorch >=2.6
    - tqdm >=4.66
    - zarr >=3.1
  run_constraints:
    - czifile >=2019.7.2.3

tests:
  - script:
      - npe2 validate napari-hush
      - python -c "import numpy, napari_hush; napari_hush.denoise(numpy.random.rand(64, 64), steps=0)"

about:
  summary: Denoise microscopy without clean data, in napari
  homepage: https://pypi.org/project/napari-hush
  license: BSD-3-Clause
  license_file: LICENSE
