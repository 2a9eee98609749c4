name: ares
description: Audit Solana programs, and show what a pull request changes in their guards
branding:
  icon: shield
  color: red

inputs:
  path:
    description: The workspace, crate or folder to audit
    default: .
  fail-on:
    description: The lowest severity that fails the job (critical, high, medium, low or never)
    default: high
  allow-lost-guards:
    description: Pass a pull request that loses a signature, an owner test or a tie between accounts (true or false)
    default: "false"
  features:
    description: Cargo features to read the programs with, separated by commas
  baseline:
    description: A file from `ares audit --write-baseline`, whose findings are accepted
  no-ignores:
    description: Disregard ares.toml and ignore comments (true or false)
    default: "false"
  semgrep:
    description: A file or folder of Semgrep rules. Semgrep must be installed
  upload-sarif:
    description: Upload the findings to code scanning (true or false)
    default: "true"
  category:
    description: The code scanning category. Give each audited path its own
    default: ares
  ares:
    description: An ares binary to use, instead of building one

outputs:
  exit-code:
    description: The exit code of the diff on a pull request, else of the audit
    value: ${{ steps.audit.outputs.exit-code }}
  sarif-file:
    description: The SARIF report. Empty unless the audit was complete
    value: ${{ steps.audit.outputs.sarif-file }}

# Inputs and event data reach the shell only through `env`, so none can become a command.
runs:
  using: composite
  steps:
    - id: build
      if: inputs.ares == ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/install.sh" plan

    - id: cache
      if: inputs.ares == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.build.outputs.folder }}
        key: ${{ steps.build.outputs.key }}

    - if: inputs.ares == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/install.sh" build

    # Saved at once: actions/cache by itself saves nothing in a job that a finding fails.
    - if: inputs.ares == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.build.outputs.folder }}
        key: ${{ steps.build.outputs.key }}

    - id: audit
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
      env:
        INPUT_ARES: ${{ inputs.ares || steps.build.outputs.binary }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ALLOW_LOST_GUARDS: ${{ inputs.allow-lost-guards }}
        INPUT_FEATURES: ${{ inputs.features }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_NO_IGNORES: ${{ inputs.no-ignores }}
        INPUT_SEMGREP: ${{ inputs.semgrep }}
        INPUT_UPLOAD_SARIF: ${{ inputs.upload-sarif }}
        BASE_SHA: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.audit.outputs.sarif-file != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.audit.outputs.sarif-file }}
        checkout_path: ${{ steps.audit.outputs.checkout }}
        category: ${{ inputs.category }}
