name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # Each is built on its own kind of machine, so each can be run. musl suits any Linux.
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      NAME: ares-${{ github.ref_name }}-${{ matrix.target }}
      EXE: ${{ contains(matrix.target, 'windows') && '.exe' || '' }}
    steps:
      # The rule pages and templates are built into the binary, so they must stay as committed.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --locked --all-features --profile dist --target "$TARGET"
      - name: Build the wheel
        run: |
          # A static binary suits every Linux.
          tags=()
          [ "$RUNNER_OS" != Linux ] || tags=(--compatibility manylinux2014 musllinux_1_1)
          pipx run maturin build --all-features --profile dist --target "$TARGET" --out dist "${tags[@]}"
      - name: Gather the files
        run: |
          mkdir -p "$NAME/completions"
          cp "target/$TARGET/dist/ares$EXE" LICENSE README.md "$NAME"
          for pair in bash:ares.bash zsh:_ares fish:ares.fish powershell:_ares.ps1 elvish:ares.elv; do
            "$NAME/ares$EXE" completions "${pair%:*}" >"$NAME/completions/${pair#*:}"
          done
      - name: Check the version, and audit the example
        run: |
          diff <("$NAME/ares$EXE" --version) <(echo "ares ${GITHUB_REF_NAME#v}")
          status=0
          "$NAME/ares$EXE" audit examples/vault --output report.txt || status=$?
          cat report.txt
          test "$status" -eq 1
          grep -qF '[missing-signer]' report.txt
      - name: Pack
        run: |
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "dist/$NAME.zip" "$NAME"
          else
            tar -czf "dist/$NAME.tar.gz" "$NAME"
          fi
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  # The only job that may write to the repository, and it runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum ares[-_]* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$PRERELEASE" ares[-_]* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}

  registries:
    if: vars.PUBLISH == 'true'
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      id-token: write
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          path: dist
      - run: find dist -type f ! -name '*.whl' -delete
      - uses: pypa/gh-action-pypi-publish@release/v1
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - id: registry
        uses: rust-lang/crates-io-auth-action@v1
      # cargo-binstall finds the archives through `repository`.
      - run: |
          sed -i "/^license = /a repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
          cargo publish --locked --no-verify --allow-dirty
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.registry.outputs.token }}
