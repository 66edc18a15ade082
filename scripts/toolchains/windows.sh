# Builds for Windows with MinGW, and runs the result under Wine. Source it from the repository's root, after
# scripts/setup.sh.

windows_target=x86_64-pc-windows-gnu
windows_cmake_toolchain=$PWD/cmake/toolchains/mingw-w64.cmake
windows_cc=x86_64-w64-mingw32-gcc-posix

# Installs what is missing, and sets up this shell for `cargo build --target $windows_target`.
use_windows_toolchain() {
    install_packages g++-mingw-w64-x86-64-posix
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER=$windows_cc
    local conda=$PWD/build/windows-rust
    if [[ ! -d $conda ]] && rustup target add $windows_target 2>/dev/null; then
        return
    fi

    # conda-forge has no standard library for this target, so cargo builds it, which stable Rust keeps unstable.
    command -v micromamba >/dev/null || fail "a Windows build needs 'rustup target add $windows_target', or micromamba"
    [[ -x $conda/bin/cargo ]] || install_from_conda "$conda" rust=1.94 rust-src=1.94
    export PATH="$conda/bin:$PATH" RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
    # Cargo does not build the two objects that every program is linked between.
    local object library=$conda/lib/rustlib/$windows_target/lib
    mkdir -p "$library"
    for object in rsbegin rsend; do
        [[ -e $library/$object.o ]] || rustc --target $windows_target --emit obj -o "$library/$object.o" \
            "$conda/lib/rustlib/src/rust/library/rtstartup/$object.rs"
    done
}

# with_wine COMMAND...
# Runs a command that calls `wine`, such as `wine app.exe` or ctest. Wine's Vulkan and OpenGL need a display.
with_wine() (
    # Without the preloader, a process now and then finds an address that it needs taken, and does not start.
    install_packages gcc-mingw-w64-x86-64-posix wine wine64 wine64-preloader xvfb libgl1 libgl1-mesa-dri
    # Wine says nothing but why a DLL did not load.
    export WINEPREFIX=$PWD/build/wine WINEDEBUG=${WINEDEBUG:--all,err+module}
    # Wine would offer to download .NET and a browser, add to the desktop's menus, and hold a crash in a debugger.
    export WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe,winedbg.exe=
    mkdir -p "$WINEPREFIX"
    local number
    coproc display { exec Xvfb -displayfd 1 -nolisten tcp -noreset 2>"$WINEPREFIX/display.log"; }
    read -r number <&"${display[0]}" || fail "Xvfb did not start: $(<"$WINEPREFIX/display.log")"
    export DISPLAY=:$number
    trap 'wineserver --kill; kill $display_PID' EXIT

    # Wine's services and desktop would otherwise start with a program, slowly, and keep its output open after it.
    # Notepad keeps them running, and the second program waits until the desktop is there.
    wineserver --persistent
    { wine start notepad && wine rundll32 user32.dll,GetDesktopWindow; } >"$WINEPREFIX/boot.log" 2>&1 ||
        fail "Wine did not start: $(<"$WINEPREFIX/boot.log")"
    local random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [[ -e $random ]] || $windows_cc -shared scripts/toolchains/bcryptprimitives.c -o "$random" -ladvapi32
    "$@"
)
