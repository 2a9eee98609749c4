#!/usr/bin/env bash
# `plan` names the place and the cache key of the action's own build of ares. `build` makes it.
set -euo pipefail

root=$RUNNER_TEMP/ares-install

case $1 in
  plan)
    # By content, since a tag or a branch can move.
    cd "$GITHUB_ACTION_PATH"
    built_from=(Cargo.toml Cargo.lock build.rs db src prompts rules eval tests/fixtures)
    hash=$(find "${built_from[@]}" -type f -exec git hash-object --no-filters {} + | sort | git hash-object --stdin)
    {
      echo "key=ares-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$hash"
      echo "folder=$root/bin"
      echo "binary=$root/bin/ares"
    } >>"$GITHUB_OUTPUT"
    ;;
  build)
    # In the audited checkout, its .cargo/config.toml and rust-toolchain file would steer the build.
    cd "$RUNNER_TEMP"
    # Solana projects often make an older Rust the default.
    if command -v rustup >/dev/null; then
      RUSTUP_TOOLCHAIN=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
      export RUSTUP_TOOLCHAIN
      rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
    fi
    cargo install --locked --force --path "$GITHUB_ACTION_PATH" --root "$root" --target-dir "$root/target"
    ;;
esac
