name: CI

on:
  push:
    branches: [main]
  pull_request:
  # Advisories appear without a commit.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # The oldest Rust that Cargo.toml promises.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt,rust-src
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-deny@0.19.0
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Ubuntu's AppArmor keeps bubblewrap from making the namespaces that the sandbox needs.
      - name: Install bubblewrap, and let it start
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-all --ro-bind / / true
      - run: .ci/run

  advisories:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The newest, since the database's format moves on.
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-deny
      - run: cargo deny --locked check advisories

  # The parts of the action that only a runner can try: its wiring, its build and its cache.
  action:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: ares
        uses: ./
        with:
          path: examples/vault
          fail-on: never
          upload-sarif: "false"
      - run: grep -q missing-signer "$SARIF"
        env:
          SARIF: ${{ steps.ares.outputs.sarif-file }}
