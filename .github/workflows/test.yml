name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Julia's registry is in reach here, so the extension tests run against the real packages.
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The runner's OpenSSL is older than Julia 1.12's, which set-up must cope with.
        julia: ["1.10", "1.11", "1"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: julia-actions/setup-julia@v2
        with:
          version: ${{ matrix.julia }}
      - run: sudo apt-get update && sudo apt-get install --yes libjpeg-dev libdeflate-dev
      - run: .ci/run

  python:
    name: python (${{ matrix.name }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: oldest
            os: ubuntu-latest
            python: "3.11"
            packages: >-
              datasets==4.8.5 numpy==2.0.2 pillow==11.0.0 pyarrow==21.0.0
              av==14.0.1 soundfile==0.13.0 torch==2.3.0
            # The frameworks need a newer torch.
            tests: tests/python --ignore tests/python/frameworks -k "not frameworks.md"
          - name: newest
            os: ubuntu-latest
            python: "3.14"
            packages: torch accelerate lightning transformers trl
            tests: tests/python
          - name: macOS
            os: macos-latest
            python: "3.13"
            packages: torch
            tests: tests/python/api tests/python/compat tests/python/arrow tests/python/local
          - name: Windows
            os: windows-latest
            python: "3.13"
            packages: torch
            # The other tests fork, or use the image store.
            tests: >-
              tests/python/system/test_without_posix.py tests/python/arrow/test_values.py
              tests/python/loader/test_order.py
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install --editable ".[audio,juliacall]" jax pytest scikit-learn ${{ matrix.packages }}
      - run: pytest -q --ignore tests/python/julia/test_julia_host.py ${{ matrix.tests }}

  wheels:
    runs-on: ${{ matrix.os }}
    # A wheel needs the glibc that it was built on, so an older one than the runner's serves more systems.
    container: python:3.11-bookworm
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes libjpeg-dev libdeflate-dev
      - run: make wheels
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist

  # As a new user would: in an empty environment, outside the checkout, without and with the kernels.
  install:
    needs: wheels
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        source: [wheel, git, Pkg]
    env:
      JULIA_CONDAPKG_BACKEND: "Null"
      JULIA_PYTHONCALL_EXE: python
    steps:
      - uses: actions/checkout@v4
        with:
          path: checkout
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: wheels-ubuntu-24.04
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - if: matrix.source == 'wheel'
        run: pip install torch hfbridge-*.whl
      - if: matrix.source == 'git'
        run: pip install "hfbridge[torch] @ git+file://localhost$PWD/checkout"
      - if: matrix.source == 'Pkg'
        uses: julia-actions/setup-julia@v2
      - if: matrix.source == 'Pkg'
        run: |
          pip install chardet datasets pillow xxhash
          julia -e 'import Pkg; Pkg.add(url = "file://" * abspath("checkout"), rev = ENV["GITHUB_SHA"])'
      - run: |
          train() { ${{ matrix.source == 'Pkg' && 'julia checkout/examples/train_cnn.jl' || 'python checkout/examples/train_cnn.py' }} shapes; }
          python checkout/examples/shapes.py shapes
          train
          sudo apt-get update && sudo apt-get install --yes libjpeg-dev libdeflate-dev
          ${{ matrix.source == 'Pkg' && 'julia -e "import HuggingFaceDatasets; HuggingFaceDatasets.install_kernels()"' || 'hfbridge install-kernels' }}
          train
          pip install --force-reinstall hfbridge_native-*.whl
          python -c 'import ctypes, hfbridge_native; ctypes.CDLL(hfbridge_native.LIBRARY)'
          train

  docs:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: julia-actions/setup-julia@v2
      - run: make docs
