# Gates merge requests with shaderdiff. Include this file; docs/ci.md explains the variables.

variables:
  SHADERDIFF_IMAGE: rust:1
  # Where the harness comes from: a program in the image, or a git URL and a commit of it.
  # With neither, it is built from this project as it is at the request's base.
  SHADERDIFF_PROGRAM: ""
  SHADERDIFF_SOURCE: ""
  SHADERDIFF_REVISION: ""
  # Further arguments of `compare`.
  SHADERDIFF_ARGUMENTS: ""

.shaderdiff:
  image: $SHADERDIFF_IMAGE
  stage: test
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - mkdir -p .shaderdiff
    - echo '*' > .shaderdiff/.gitignore
    - export SHADERDIFF_CACHE_DIR="$PWD/.shaderdiff/cache"

shaderdiff:harness:
  extends: .shaderdiff
  needs: []
  cache:
    key: shaderdiff-harness
    paths: [.shaderdiff/target]
  script:
    - |
      install_from() { cargo install --locked --root .shaderdiff --target-dir .shaderdiff/target "$@"; }
      if [ -n "$SHADERDIFF_PROGRAM" ]; then
        mkdir -p .shaderdiff/bin
        cp "$(command -v "$SHADERDIFF_PROGRAM")" .shaderdiff/bin/shaderdiff
      elif [ -n "$SHADERDIFF_SOURCE" ]; then
        install_from --git "$SHADERDIFF_SOURCE" --rev "${SHADERDIFF_REVISION:?must name a commit}"
      else
        base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
        git cat-file -e "$base" || git fetch --depth=1 origin "$base" ||
          git fetch --depth=1 "$CI_MERGE_REQUEST_PROJECT_URL" "$base"
        mkdir -p .shaderdiff/source
        # With the commit's own times, cargo would take the cached build for a fresh one.
        git archive "$base" | tar -xm -C .shaderdiff/source
        install_from --path .shaderdiff/source
      fi
  artifacts:
    paths: [.shaderdiff/bin]
    expire_in: 1 day

shaderdiff:compile:
  extends: .shaderdiff
  needs: ["shaderdiff:harness"]
  parallel: 4
  cache:
    key: shaderdiff-$CI_NODE_INDEX
    paths: [.shaderdiff/cache]
    when: always
  script:
    - out=".shaderdiff/shards/$CI_NODE_INDEX"
    # Exit code 1 is a finding, which the gate reports.
    - |
      .shaderdiff/bin/shaderdiff compare --shard auto --out "$out" --html "$out/report.html" \
        $SHADERDIFF_ARGUMENTS || [ $? = 1 ]
  artifacts:
    paths: [.shaderdiff/shards]
    expire_in: 1 month

shaderdiff:gate:
  extends: .shaderdiff
  needs: ["shaderdiff:harness", "shaderdiff:compile"]
  script:
    - |
      .shaderdiff/bin/shaderdiff report .shaderdiff/shards --gate \
        --html shaderdiff/report.html --markdown shaderdiff/report.md \
        --json shaderdiff/report.json --junit shaderdiff/junit.xml
  artifacts:
    when: always
    expose_as: shaderdiff
    paths: [shaderdiff/]
    reports:
      junit: shaderdiff/junit.xml
    expire_in: 1 month
