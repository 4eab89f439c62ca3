# shellcheck shell=bash
# For scripts that make commits: a repository of the working tree's files, with a cache of its own.
# Source it from the repository's root. It leaves the shell in the copy.

SHADERDIFF=$(realpath "$(command -v "${SHADERDIFF:-target/debug/shaderdiff}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SHADERDIFF_CACHE_DIR=$scratch/cache
# The copy is no merge request, wherever this runs.
unset CI "${!CI_@}" "${!GITLAB_@}" "${!GITHUB_@}"

commit() {
    git add --all
    git -c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false \
        commit --quiet --no-verify --message "$1"
}

# edit FILE SED-SCRIPT: fails if the source has moved on, so that nothing is changed.
edit() {
    sed -i "$2" "$1"
    if git diff --quiet -- "$1"; then
        echo "'$2' no longer applies to $1" >&2
        exit 1
    fi
}

# A commit that changes the generated code.
drop_phi_affinities() {
    edit src/backend/options.rs '/"ra.phi-affinity"/s/= "[a-z]*"/= "none"/'
    commit "Drop phi affinities"
}

# Where few shaders are compiled, optimizing the workers costs more than it saves.
build_workers_quickly() {
    export CARGO_PROFILE_WORKER_OPT_LEVEL=0
}

# expect CODE TEXT ARGUMENT...: shaderdiff must exit with CODE and print TEXT.
expect() {
    local wanted=$1 text=$2 code=0
    shift 2
    "$SHADERDIFF" "$@" >"$scratch/output" 2>&1 || code=$?
    if [ "$code" != "$wanted" ] || ! grep -qF -- "$text" "$scratch/output"; then
        cat "$scratch/output"
        echo "FAILED: shaderdiff $* exited with $code; expected $wanted and '$text'" >&2
        exit 1
    fi
    echo "ok: shaderdiff $*: $(grep -m1 -F -- "$text" "$scratch/output")"
}

# also PATTERN: a line of the last command's output must match.
also() {
    grep -m1 -- "$1" "$scratch/output" || {
        cat "$scratch/output"
        echo "FAILED: no line matches '$1'" >&2
        exit 1
    }
}

mkdir "$scratch/shaderdiff"
git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/shaderdiff"
cd "$scratch/shaderdiff" || exit
git init --quiet --initial-branch=main
commit "Start"
