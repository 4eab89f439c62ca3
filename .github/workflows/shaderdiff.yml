# Gates pull requests with shaderdiff. Other projects call or copy it; see docs/ci.md.
name: shaderdiff

on:
  pull_request:
  workflow_call:
    inputs:
      source:
        description: The git URL of shaderdiff. Without it, the harness is this project at the request's base
        type: string
      revision:
        description: The commit of `source` to build the harness from
        type: string
      setup:
        description: Shell commands that install what the project's build needs
        type: string
      arguments:
        description: Further arguments of `compare`
        type: string
      shards:
        description: The shards' numbers, from 1, as a JSON list
        type: string

permissions:
  contents: read

jobs:
  harness:
    runs-on: ubuntu-latest
    env:
      SOURCE: ${{ inputs.source }}
      REVISION: ${{ inputs.revision }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - id: pin
        run: |
          if [ -z "$SOURCE" ]; then
            git checkout --quiet HEAD^1
            REVISION=$(git rev-parse HEAD)
          fi
          echo "revision=${REVISION:?must name a commit}" >> "$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/harness
          key: shaderdiff-harness-${{ runner.arch }}-${{ steps.pin.outputs.revision }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          if [ -n "$SOURCE" ]; then set -- --git "$SOURCE" --rev "$REVISION"; else set -- --path .; fi
          cargo install --locked --root "$RUNNER_TEMP/harness" "$@"
      - uses: actions/upload-artifact@v4
        with:
          name: shaderdiff-harness
          path: ${{ runner.temp }}/harness/bin/shaderdiff
          retention-days: 1

  compile:
    needs: harness
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards || '[1]') }}
    env:
      SETUP: ${{ inputs.setup }}
      ARGUMENTS: ${{ inputs.arguments }}
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: shaderdiff-harness
          path: ${{ runner.temp }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shaderdiff
          key: shaderdiff-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: shaderdiff-${{ matrix.shard }}-
      - run: bash -ec "$SETUP"
      # Exit code 1 is a finding, which the gate reports.
      - run: |
          chmod +x "$RUNNER_TEMP/shaderdiff"
          read -ra arguments <<< "$ARGUMENTS"
          "$RUNNER_TEMP/shaderdiff" compare --shard "$SHARD" --out "$RUNNER_TEMP/shard" \
            --html "$RUNNER_TEMP/shard/report.html" "${arguments[@]}" || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shaderdiff-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard

  gate:
    needs: [harness, compile]
    # A skipped job would count as a passed check.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: shaderdiff-harness
          path: ${{ runner.temp }}
      - uses: actions/download-artifact@v4
        with:
          pattern: shaderdiff-shard-*
          path: ${{ runner.temp }}/shards
      - run: |
          chmod +x "$RUNNER_TEMP/shaderdiff"
          out="$RUNNER_TEMP/report"
          "$RUNNER_TEMP/shaderdiff" report "$RUNNER_TEMP/shards" --gate --format markdown \
            --html "$out/report.html" --json "$out/report.json" --junit "$out/junit.xml" |
            tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shaderdiff-report
          path: ${{ runner.temp }}/report
