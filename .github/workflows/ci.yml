name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The scripts install Debian's packages, and some need root and network namespaces.
    container:
      image: rust:1-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: apt-get update
      - uses: mamba-org/setup-micromamba@v3
      - run: bash .ci/run
