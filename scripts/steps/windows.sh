# Cross-builds for Windows through CMake, and runs the examples, the tests and a user's project under Wine.
step_windows() {
    if [[ $(dpkg --print-architecture 2>/dev/null) != amd64 ]]; then
        echo "The Windows build is not tested: that needs the MinGW and Wine of Debian or Ubuntu, on x86-64."
        [[ -z ${CI:-} ]] || fail "CI may not leave this step out"
        exit $left_out
    fi
    source scripts/toolchains/windows.sh
    use_windows_toolchain
    # Optimising would take minutes, and save the tests seconds. No variable can turn it off in the dev profile.
    export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=true
    with_wine test_under_wine "$PWD/build/windows"
}

# test_under_wine BUILD_DIR
test_under_wine() {
    export EMCOMPUTE_HEADER_EXE=$1/lib/emcompute-header.exe
    build_for_windows "$1"

    # Wine lists a DirectX 12 GPU that cannot be opened, which the default choice has to pass over.
    unset EMCOMPUTE_DEVICE
    local listed device
    listed=$(wine "$1/examples/devices.exe")
    echo "$listed"
    for device in "${expected_devices[@]}"; do
        [[ $listed == *"through $device"* ]] || fail "Wine lacks this device: $device"
    done
    "${run_ctest[@]}" "$1" --label-regex examples
    test_users_project "$1"

    # The tests run on every device that is listed, so that one is hidden from them.
    WINEDLLOVERRIDES="$WINEDLLOVERRIDES;d3d12=" "${run_ctest[@]}" "$1" --label-regex tests
}

# build_for_windows BUILD_DIR
build_for_windows() {
    # The headers of stb suit any system, unlike those beside them.
    mkdir -p "$1/stb"
    ln -sfn /usr/include/stb "$1/stb/stb"
    cmake --log-level=WARNING -S . -B "$1" -DCMAKE_TOOLCHAIN_FILE="$windows_cmake_toolchain" -DEMCOMPUTE_WERROR=ON \
        -DEMCOMPUTE_CARGO_PROFILE=release -DEMCOMPUTE_STB_DIR="$1/stb" \
        -DEMCOMPUTE_HEADER="$PWD/tests/windows/emcompute-header" -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF
    # CMake does not know that the embedded kernels need this program.
    cmake --build "$1" --target emcompute_header
    cmake --build "$1"
}

# test_users_project BUILD_DIR     installs it, and links a program to each library
test_users_project() {
    local prefix=$1/prefix project=$1/user
    cmake --install "$1" --prefix "$prefix" >/dev/null
    # CMake would hand such a flag to MSVC's linker as it is.
    if grep -E '[";]-l' "$prefix"/lib/cmake/emcompute/*; then
        fail "the CMake package names a system library in GCC's form"
    fi
    build_with_cmake tests/consumers "$project" -DCMAKE_TOOLCHAIN_FILE="$windows_cmake_toolchain" \
        -Demcompute_DIR="$prefix/lib/cmake/emcompute" -DEMCOMPUTE_HEADER="$PWD/tests/windows/emcompute-header"
    check_output "$project/static.exe" "11 22 33 44"
    WINEPATH=$prefix/bin check_output "$project/shared.exe" "11 22 33 44"
    WINEPATH=$prefix/bin check_output "$project/embedding.exe" 42
}

# check_output PROGRAM LINE
check_output() {
    local output
    output=$(wine "$1") && [[ $output == "$2"$'\r' ]] || fail "$1 failed, or printed \"$output\" and not \"$2\""
    echo "ok: ${1##*/}"
}
