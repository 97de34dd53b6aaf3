# Builds the prebuilt files for a version's tag, and attaches them to a draft release.
# This workflow has not run yet: only the make targets that it calls have.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        processor: [x86_64, aarch64]
    steps:
      - uses: actions/checkout@v4
      - run: make dist DIST_ARCH=${{ matrix.processor }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.processor }}
          path: dist/

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
