# shellcheck shell=bash
# Finds the outside programs that a script needs, and installs them on Debian or Ubuntu.

missing_packages=()

# want PACKAGE COMMAND...: the package is needed unless one of the commands is there.
want() {
    local package=$1
    shift
    command -v "$@" >/dev/null || missing_packages+=("$package")
}

# want_file PACKAGE PATH...: the package is needed unless one of the files is there.
want_file() {
    local package=$1 path
    shift
    for path; do
        [ ! -e "$path" ] || return 0
    done
    missing_packages+=("$package")
}

install_wanted() {
    [ ${#missing_packages[@]} -gt 0 ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install your system's counterparts of these Debian packages: ${missing_packages[*]}" >&2
        exit 2
    fi
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    echo "Installing ${missing_packages[*]}"
    {
        # apt refuses to run twice at once, so scripts that run side by side take turns.
        flock 9
        "${apt[@]}" update
        "${apt[@]}" install --yes "${missing_packages[@]}" >/dev/null
    } 9<"${BASH_SOURCE[0]}"
    missing_packages=()
}
