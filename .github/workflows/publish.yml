name: publish

on:
  push:
    tags: ["v*"]

jobs:
  publish:
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install build
      - run: python -m build
      - name: Run the main job from the wheel, outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python -m pip install "$GITHUB_WORKSPACE"/dist/*.whl
          npe2 validate napari-hush
          python -c "import numpy, napari_hush; napari_hush.denoise(numpy.random.poisson(9, (64, 64)))"
      - uses: pypa/gh-action-pypi-publish@release/v1
