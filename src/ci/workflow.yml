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
    strategy:
      fail-fast: false
      matrix:
        # Any number of shards, counted from 1.
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
@SET_UP@
      - name: Keep this shard's corpus, evidence and journal
        uses: actions/cache@v4
        with:
          path: "@PREFIX@.ecg"
          key: ecg-shard-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ecg-shard-${{ matrix.shard }}-
      # Status 1 means open bugs, and 2 that none of this shard's targets could run. Both are in the summary.
      - name: Explore
        run: |
          status=0
          ecg run --shard "$SHARD" --budget 10m --seed "$GITHUB_RUN_NUMBER" \
            --github --markdown "$GITHUB_STEP_SUMMARY" || status=$?
          [ "$status" -le 2 ] || exit "$status"
          mkdir -p .ecg
          echo "$status" > .ecg/finished
      - uses: actions/upload-artifact@v4
        with:
          name: ecg-shard-${{ matrix.shard }}
          path: |
            @PREFIX@.ecg
            !@PREFIX@.ecg/cache
          include-hidden-files: true
          overwrite: true
          retention-days: 3

  merge:
    needs: night
    # A shard that failed does not cost the others their guards.
    if: ${{ !cancelled() && github.event_name != 'pull_request' }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
@SET_UP@
      - uses: actions/download-artifact@v4
        with:
          pattern: ecg-shard-*
          path: ${{ runner.temp }}/shards
      - name: Merge the shards
        run: |
          if ! grep -qs '^[01]' "$RUNNER_TEMP"/shards/*/finished; then
            echo "::error::No shard could run anything: see their logs"
            exit 1
          fi
          ecg merge "$RUNNER_TEMP"/shards/*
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
          overwrite: true
