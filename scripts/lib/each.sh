# shellcheck shell=bash
# run_each FOLDER [NAME...]: runs the folder's scripts, or the named ones, on a release build.

run_each() {
    local folder=$1 name failed=()
    shift
    [ $# -gt 0 ] || set -- "$folder"/*
    if [ -z "${SHADERDIFF:-}" ]; then
        cargo build --locked --release
        SHADERDIFF=$(realpath "${CARGO_TARGET_DIR:-target}/release/shaderdiff")
    fi
    export SHADERDIFF
    for name in "${@##*/}"; do
        echo "== $name"
        "$folder/$name" || failed+=("$name")
    done
    if [ ${#failed[@]} -gt 0 ]; then
        echo "Failed: ${failed[*]}" >&2
        return 1
    fi
}
