# Type-checks the code for Metal and DirectX, which nothing else here compiles.
step_cross() {
    source scripts/toolchains/rust.sh
    local targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
    if ! use_rust_targets "${targets[@]}"; then
        echo "The Windows and macOS builds are not checked: that needs 'rustup target add' to work, or micromamba."
        [[ -z ${CI:-} ]] || fail "CI may not leave this step out"
        exit $left_out
    fi
    # Nothing here runs for long, so the build scripts' dependencies need no optimising.
    cargo check --locked "${targets[@]/#/--target=}" --target-dir "$CARGO_TARGET_DIR/cross" \
        --config 'profile.dev.package."*".opt-level=0'
}
