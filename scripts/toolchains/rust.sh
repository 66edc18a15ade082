# Finds a Rust that builds for other platforms. Source it from the repository's root, after scripts/setup.sh.

# use_rust_targets TARGET...
# Adds the targets to rustup's Rust, or else puts conda-forge's first on the PATH. Fails if it has neither way.
use_rust_targets() {
    local conda=$PWD/build/rust-$1
    if [[ ! -x $conda/bin/cargo ]]; then
        rustup target add "$@" 2>/dev/null && return
        command -v micromamba >/dev/null || return
        install_from_conda "$conda" rust=1.96 "${@/#/rust-std-}" || exit
    fi
    PATH="$conda/bin:$PATH"
}
