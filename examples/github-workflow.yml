# Has the team work on a pull request. If it asks for something, the run pauses, and a later job resumes it once a
# person has approved. Copy this to .github/workflows/, and set up in the repository:
#   - the variable OMNI_REPOSITORY, the URL that omni is installed from
#   - the secret OPENAI_API_KEY, or another provider's
#   - the environment agent-approval, with required reviewers
name: Agents

on: pull_request

permissions:
  contents: read

env:
  BASE: ${{ github.event.pull_request.base.sha }}
  OMNI_REPOSITORY: ${{ vars.OMNI_REPOSITORY }}

jobs:
  start:
    runs-on: ubuntu-24.04
    outputs:
      paused: ${{ steps.start.outputs.paused }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - run: cargo install --locked --git "$OMNI_REPOSITORY" omni-agents
      - name: Install the sandbox
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          # Ubuntu 24.04 otherwise refuses the namespaces that bubblewrap makes.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - id: start
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          export OMNI_STATE_DIR=$RUNNER_TEMP/state
          # The team comes from the base branch, so that a pull request cannot loosen its own rules.
          mkdir "$RUNNER_TEMP/base"
          git archive "$BASE" | tar -x -C "$RUNNER_TEMP/base"
          status=0
          git diff "$BASE...HEAD" |
            omni run --team "$RUNNER_TEMP/base/agents.yaml" "Fix what is wrong in this change." || status=$?
          if [ "$status" != 3 ]; then
            omni diff last > "$RUNNER_TEMP/agents.patch"
            exit "$status"
          fi
          omni approvals last | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
          echo "paused=true" >> "$GITHUB_OUTPUT"
          tar -cf "$RUNNER_TEMP/paused.tar" -C "$RUNNER_TEMP" state base
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ steps.start.outputs.paused && 'paused' || 'patch' }}
          path: ${{ runner.temp }}/${{ steps.start.outputs.paused && 'paused.tar' || 'agents.patch' }}
          retention-days: 7

  resume:
    needs: start
    if: needs.start.outputs.paused
    runs-on: ubuntu-24.04
    # GitHub holds this job until a reviewer, who has read the summary of the first, lets it run.
    environment: agent-approval
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - run: cargo install --locked --git "$OMNI_REPOSITORY" omni-agents
      - name: Install the sandbox
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          # Ubuntu 24.04 otherwise refuses the namespaces that bubblewrap makes.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/download-artifact@v7
        with:
          name: paused
          path: ${{ runner.temp }}
      - id: resume
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          export OMNI_STATE_DIR=$RUNNER_TEMP/state
          tar -xf "$RUNNER_TEMP/paused.tar" -C "$RUNNER_TEMP"
          run=$(omni runs --all -n 1 | awk 'NR == 2 { print $1 }')
          # Only what the summary showed is approved. Whatever the team asks for later is denied.
          omni approve "$run" --approver agent-approval --resume --approvals deny -C .
          omni diff "$run" > "$RUNNER_TEMP/agents.patch"
      - uses: actions/upload-artifact@v6
        with:
          name: patch
          path: ${{ runner.temp }}/agents.patch
