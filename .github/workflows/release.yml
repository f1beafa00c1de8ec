name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The scripts install Debian's packages, and the test needs root and namespaces.
    container:
      image: buildpack-deps:bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update
      - uses: mamba-org/setup-micromamba@v3
      - run: bash scripts/release.sh
      - run: bash deploy/tests/release.sh
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: grep -F "nqueens-${GITHUB_REF_NAME#v}-x86_64" target/dist/SHA256SUMS
      - uses: actions/upload-artifact@v6
        with:
          name: archives
          path: target/dist/

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: archives
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
