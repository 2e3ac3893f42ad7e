name: ecg

# Never `pull_request_target`: code from a fork must get no secret and no right to write.
on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Fill these in. ecg is in no registry, so it is built from a git repository that holds its source.
  ECG_REPOSITORY: ""
  ECG_COMMIT: ""

defaults:
  run:
    shell: bash
    working-directory: "@FOLDER@"

jobs:
  pull-request:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
@SET_UP@
      # What is checked out is the merge, and its first parent is the base.
      - name: Check the guards
        id: guards
        run: |
          if [ -e ecg.lock ] || git cat-file -e HEAD^1:./ecg.lock 2>/dev/null; then
            ecg guard check --base HEAD^1 --github --markdown "$GITHUB_STEP_SUMMARY"
          else
            echo "There are no guards yet."
          fi
      - name: Find changes in behaviour
        if: ${{ !cancelled() && steps.guards.outcome != 'skipped' }}
        run: ecg diff --base HEAD^1 --budget 2m --github --markdown "$GITHUB_STEP_SUMMARY"

  night:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
@SET_UP@
      - name: Keep the corpus, the evidence and the journal
        uses: actions/cache@v4
        with:
          path: "@PREFIX@.ecg"
          key: ecg-state-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ecg-state-
      # Status 1 means open bugs. They are in the summary, and must not stop their guards from being written.
      - name: Explore
        run: ecg run --budget 10m --seed "$GITHUB_RUN_NUMBER" --github --markdown "$GITHUB_STEP_SUMMARY" || [ $? = 1 ]
      # Status 2 means that there is nothing to promote.
      - name: Write new guards as a patch
        run: ecg promote --all --patch "$RUNNER_TEMP/guards.patch" || [ $? = 2 ]
      - name: Report
        run: ecg report --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: ecg-guards
          path: ${{ runner.temp }}/guards.patch
          if-no-files-found: ignore
