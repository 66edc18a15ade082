name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # Each release of Clippy finds new faults.
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          # The abi step builds the examples of an earlier release.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: scripts/test

  # Windows has its software device, WARP, and the macOS machine a virtual Metal device.
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - id: rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: C and C++
        run: |
          cmake -S . -B build/test -DEMCOMPUTE_CARGO_PROFILE=dev -DEMCOMPUTE_CARGO_TARGET_DIR="$PWD/target"
          cmake --build build/test --config Debug --parallel
          ctest --test-dir build/test --build-config Debug --output-on-failure --no-tests=error
      - name: Rust
        if: ${{ !cancelled() && steps.rust.outcome == 'success' }}
        run: cargo test --locked --no-fail-fast
      - name: Python
        if: ${{ !cancelled() && steps.rust.outcome == 'success' }}
        env:
          MATURIN_PEP517_ARGS: --locked --profile dev
        run: |
          python -m pip install '.[test]'
          pytest

  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, platforms: source linux-x86_64 }
          - { os: ubuntu-24.04-arm, platforms: linux-aarch64 }
          - { os: windows-2022, platforms: windows-msvc }
          - { os: macos-15, platforms: macos-arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/package ${{ matrix.platforms }}
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.os }}
          path: dist/
          if-no-files-found: error
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes libvulkan1 mesa-vulkan-drivers
      - run: tests/packages/native
