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
      - run: bash .ci/release
      - name: The README's links lead to this tag, and so the repository's address is set
        run: unzip -p dist/*.whl '*/METADATA' | grep -F "/blob/$GITHUB_REF_NAME/"
      - uses: pypa/gh-action-pypi-publish@release/v1
      - uses: actions/upload-artifact@v4
        with:
          name: conda-forge recipe
          path: build/recipe.yaml
