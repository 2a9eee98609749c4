# Verbose, since a lost guard is worth reading even when it does not stop the commit.
- &hook
  id: ares
  name: ares
  description: Stop a commit that adds a security finding to a Solana program, or drops an access check. Builds ares.
  language: rust
  entry: ares diff --base HEAD
  files: (\.rs|(^|/)(Cargo\.toml|Cargo\.lock|ares\.toml))$
  pass_filenames: false
  verbose: true
  # At any later stage, the change is already in HEAD.
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

- <<: *hook
  id: ares-system
  description: Stop a commit that adds a security finding to a Solana program, or drops an access check. Uses the ares on PATH.
  language: system
