# Copy this file to .github/workflows/tests.yml, and make `merge` the one required check: its name
# stays the same however many shards there are.
#
# Only `plan` reads the cache of timings. The shards get its copy as an artifact, so that a run
# which saves new timings meanwhile cannot make them disagree.
#
# The GPU runners need Python, their array library, and version 2.327.1 or later of GitHub's runner.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements-test.txt
      - uses: actions/cache/restore@v5
        with:
          path: timings.json
          key: timings-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: timings-
      - id: plan
        run: |
          test -f timings.json || echo '{}' > timings.json
          devmatrix plan --profile h100 mi300 --minutes 20 --timings timings.json > plan.json
          echo "matrix=$(cat plan.json)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: plan
          path: |
            plan.json
            timings.json
          overwrite: true

  test:
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: pip install -r requirements-test.txt
      - uses: actions/download-artifact@v8
        with:
          name: plan
      - run: pytest -p devmatrix --dm-results results/${{ strategy.job-index }}.jsonl ${{ matrix.args }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ strategy.job-index }}
          path: results/
          overwrite: true

  merge:
    needs: [plan, test]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements-test.txt
      - uses: actions/download-artifact@v8
        with:
          name: plan
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - run: devmatrix merge results/*.jsonl --expect plan.json -o merged.jsonl --timings timings.json
      - if: ${{ !cancelled() && hashFiles('merged.jsonl') != '' }}
        run: |
          devmatrix report merged.jsonl -o report.md
          cat report.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && hashFiles('merged.jsonl') != '' }}
        uses: actions/cache/save@v5
        with:
          path: timings.json
          key: timings-${{ github.run_id }}-${{ github.run_attempt }}
