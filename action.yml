name: serialdiag
description: >-
  Explains failures to save, load, copy or trace a PyTorch model in the later steps of a job, with an
  annotation on the failing line and a job summary.

inputs:
  dir:
    description: The folder for reports. The default is outside the workspace.
    default: ""
  tarball:
    description: >-
      The path of a tarball from `make dist`. Without it the action builds serialdiag, which takes
      Debian or Ubuntu, and root or sudo.
    default: ""

outputs:
  dir:
    description: The folder for reports, to upload as an artifact. It exists only if there is one.
    value: ${{ steps.enable.outputs.dir }}

runs:
  using: composite
  steps:
    - id: enable
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/enable-in-actions"'
      env:
        INPUT_DIR: ${{ inputs.dir }}
        INPUT_TARBALL: ${{ inputs.tarball }}
