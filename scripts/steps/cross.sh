# Type-checks the code for Metal and DirectX, which nothing else here compiles.
step_cross() {
    local targets=(x86_64-pc-windows-msvc aarch64-apple-darwin) conda=$PWD/build/cross-rust
    if [[ -x $conda/bin/cargo ]]; then
        PATH="$conda/bin:$PATH"
    elif rustup target add "${targets[@]}" 2>/dev/null; then
        echo "Using rustup's targets ${targets[*]}"
    elif command -v micromamba >/dev/null; then
        install_from_conda "$conda" rust=1.96 "${targets[@]/#/rust-std-}"
        PATH="$conda/bin:$PATH"
    else
        echo "The Windows and macOS builds are not checked: that needs 'rustup target add' to work, or micromamba."
        [[ -z ${CI:-} ]] || fail "CI may not leave this step out"
        exit $left_out
    fi
    # Nothing here runs for long, so the build scripts' dependencies need no optimising.
    cargo check --locked "${targets[@]/#/--target=}" --target-dir "$CARGO_TARGET_DIR/cross" \
        --config 'profile.dev.package."*".opt-level=0'
}
