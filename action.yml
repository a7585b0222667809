name: Sidelight check
description: Fail unless all of a pull request was shown to an AI reviewer, and mark the lines that were not

inputs:
  source:
    description: A session's id, a transcript's path or a task's id. Give several on separate lines. The default is the reviews that the runner has.
    default: ""
  fail-under:
    description: Settle for this percentage of the changed lines. The default is fail-under in .sidelight.toml, or else every line. With 0 it only reports.
    default: ""
  diff:
    description: The revisions to compare, as git diff takes them. The default is the pull request's diff.
    default: ""
  store:
    description: The folder where tasks are kept, if it is not Sidelight's default
    default: ""
  working-directory:
    description: The checkout that the agent reviewed
    default: .

outputs:
  report:
    description: The path of a Markdown file that holds what went into the job's summary
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - name: Build Sidelight, unless it is on the PATH
      shell: bash
      run: |
        if ! command -v sidelight; then
          # Away from the reviewed checkout, whose rust-toolchain.toml would choose the compiler.
          cd "$GITHUB_ACTION_PATH"
          cargo install --locked --path sidecar --root "$RUNNER_TEMP/sidelight"
          echo "$RUNNER_TEMP/sidelight/bin" >>"$GITHUB_PATH"
        fi
    - name: Check the review
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_FAIL_UNDER: ${{ inputs.fail-under }}
        INPUT_DIFF: ${{ inputs.diff }}
        INPUT_STORE: ${{ inputs.store }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh"
