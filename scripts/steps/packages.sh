# Builds all that Linux can package, and runs each package as its users would.
step_packages() {
    command -v micromamba >/dev/null || fail "this step needs micromamba, to install an old glibc and a Windows Python"
    scripts/package
    local test
    for test in native old-glibc qemu wine sdist; do
        "tests/packages/$test"
    done
}
