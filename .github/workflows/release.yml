# Builds a wheel and an archive for each system. A tag also makes a draft release, which a person then publishes.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # On Linux this builds in a container with glibc 2.28, so that the program runs on older systems than the runner.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out wheels
      - name: Make the archive, and try the program in it
        env:
          TARGET: ${{ matrix.target }}
        run: |
          archive=$(packaging/archive.sh wheels/*.whl "$TARGET" archives)
          tar -xzf "$archive" -C "$RUNNER_TEMP" --strip-components 1
          cd "$RUNNER_TEMP"
          if [ "$GITHUB_REF_TYPE" = tag ]; then test "$(./sidelight --version)" = "sidelight ${GITHUB_REF_NAME#v}"; fi
          ./sidelight demo --all
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: |
            wheels/*.whl
            archives/*.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir release
          mv wheels/* archives/* release
          cd release
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
