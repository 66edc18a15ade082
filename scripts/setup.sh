# Set-up that the scripts share. Source it from the repository's root.

PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"
export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}"

heading() {
    printf '\n== %s\n' "$*"
}

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. It needs the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "there is no sudo. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing missing system packages${as_root[*]:+ with sudo}: ${missing[*]}"
    # One broken package source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get -qq update || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}"
}

# with_venv VENV COMMAND...     Windows keeps a virtual environment's programs in Scripts.
with_venv() {
    PATH="$1/bin:$1/Scripts:$PATH" "${@:2}"
}

# install_python_tools VENV REQUIREMENTS_FILE
install_python_tools() {
    cmp -s "$2" "$1/requirements.txt" && return
    echo "Installing Python tools in $1"
    python3 -m venv --clear "$1"
    with_venv "$1" pip install --quiet --disable-pip-version-check -r "$2"
    cp "$2" "$1/requirements.txt"
}

need_python_tools() {
    install_python_tools .venv scripts/requirements.txt
}

# install_from_conda PREFIX PACKAGE...
install_from_conda() {
    echo "Installing ${*:2} from conda-forge in $1"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

need_rust() {
    command -v cargo >/dev/null || fail "Rust is not installed. See https://rustup.rs"
}

crate_version() {
    sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml
}

# Installs what builds the examples, a Vulkan device that needs no GPU, and any packages that are named.
set_up_machine() {
    need_rust
    install_packages build-essential cmake python3 libstb-dev libvulkan1 mesa-vulkan-drivers "$@"
}

# build_with_cmake SOURCE_DIR BUILD_DIR [CMAKE_OPTION...]
build_with_cmake() {
    cmake --log-level=WARNING -S "$1" -B "$2" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "${@:3}"
    cmake --build "$2"
}
