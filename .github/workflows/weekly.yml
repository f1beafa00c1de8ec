name: Weekly

# The checks that are too long for .ci/run, and a brief run of each benchmark.
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        command:
          - cargo test --release --locked -p nqueens-search -- --ignored
          - scripts/check-gpu.sh --long
          - NQUEENS_SEEDS=0..100000 cargo test --release --locked -p nqueens-coordinator --lib no_total_rests
          - scripts/faults.sh
          - deploy/tests/campaign.sh
          - deploy/tests/containers.sh
          - deploy/tests/install.sh
          - deploy/tests/kubernetes.sh
          - deploy/tests/systemd.sh
          - bench/try-all.sh
    runs-on: ubuntu-latest
    timeout-minutes: 180
    # The scripts install Debian's packages, and some need root and network namespaces.
    container:
      image: rust:1-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: apt-get update
      - uses: mamba-org/setup-micromamba@v3
      - run: ${{ matrix.command }}
        shell: bash
