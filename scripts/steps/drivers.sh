# Runs the suites on other drivers, and on imitations of the devices that are not here. `drivers` names them all.
driver_steps=(swiftshader lavapipe metal dx12 phone)

# Hides every device but that of one Vulkan driver, given by its manifest.
use_only() {
    export VK_ICD_FILENAMES=$1 __EGL_VENDOR_LIBRARY_FILENAMES=/dev/null
}

# The C and C++ tests take the library that the Rust tests use, which spares compiling it again.
build_c_suite() {
    cargo build --locked --lib
    build_with_cmake . build/drivers -DEMCOMPUTE_PREBUILT_LIBRARY="$CARGO_TARGET_DIR/debug/libemcompute.so"
}

# Checks that the only device has this in its line of c_examples/devices.c, so that no step passes on another driver.
expect_device() {
    build_c_suite
    local listed
    listed=$(build/drivers/examples/devices)
    echo "$listed"
    [[ $listed == *"$1"* && $listed != *"through OpenGL"* ]] || fail "the only device should be this one: $1"
}

# run_suites [WRAPPER]: the C and C++ tests run even if a Rust test fails, so that one run shows all that is wrong.
run_suites() {
    local status=0
    "$@" cargo test --locked --no-fail-fast --tests || status=$?
    "${run_ctest[@]}" build/drivers || status=$?
    return $status
}

# It has no 64-bit or 16-bit types, and a compiler that shares nothing with Mesa's.
step_swiftshader() {
    install_packages chromium-common
    use_only /usr/lib/chromium/vk_swiftshader_icd.json
    expect_device SwiftShader
    run_suites validated
}

step_lavapipe() {
    need_recent_lavapipe
    use_only "$recent_lavapipe"
    expect_device llvmpipe
    EMCOMPUTE_TRANSLATE=1 EMCOMPUTE_TEST_MATRICES=1 run_suites validated
}

# An imitation can only take away, and Debian's lavapipe lacks some of what these devices have. wgpu validates the work.
imitate() {
    need_recent_lavapipe
    use_only "$recent_lavapipe"
    export EMCOMPUTE_IMITATE=$1
    expect_device "imitating $1"
    run_suites
}

step_metal() {
    imitate metal
}

step_dx12() {
    imitate dx12-fxc
}

step_phone() {
    imitate phone
}
