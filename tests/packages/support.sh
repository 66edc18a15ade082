# What the tests of dist/ share. Source it from the repository's root.

source scripts/setup.sh

version=$(crate_version)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

hide_rust() {
    local directory directories kept=
    IFS=: read -ra directories <<<"$PATH"
    for directory in "${directories[@]}"; do
        [[ -x $directory/cargo || -x $directory/rustc ]] || kept+=${kept:+:}$directory
    done
    PATH=$kept
}

# unpack_archive PLATFORM     sets `prefix`
unpack_archive() {
    local archives=("$PWD/dist/emcompute-$version-$1".*)
    [[ -e ${archives[0]} ]] || fail "there is no archive to test. Run: scripts/package $1"
    cmake -E chdir "$scratch" cmake -E tar xf "${archives[0]}"
    prefix=$scratch/emcompute-$version-$1
    diff -r include "$prefix/include"
}

# build_checks [CMAKE_OPTION...]     makes check_emcompute and check_static in $scratch/c
build_checks() {
    build_with_cmake tests/packages "$scratch/c" -Demcompute_DIR="$prefix/lib/cmake/emcompute" "$@"
}

# pip_install ARGUMENT...     into the new environment $scratch/venv
pip_install() {
    python3 -m venv "$scratch/venv"
    with_venv "$scratch/venv" pip install --quiet --disable-pip-version-check "$@"
}

# install_wheel PATTERN [PIP_OPTION...]     with its dependencies, compiling nothing
install_wheel() {
    pip_install --only-binary=:all: "${@:2}" dist/emcompute-"$version"-*$1*.whl
}

# install_foreign_wheel WHEEL_PLATFORM PYTHON_VERSION     into $scratch/python, for another machine's Python
install_foreign_wheel() {
    install_wheel "$1" --platform "$1" --python-version "$2" --target "$scratch/python" --no-compile
}

# check_header_program [EMULATOR...] PROGRAM
check_header_program() {
    "$@" --structs tests/c/layouts.wgsl "$scratch/layouts.h"
    grep -q 'typedef struct' "$scratch/layouts.h" || fail "emcompute-header declared no struct"
}
