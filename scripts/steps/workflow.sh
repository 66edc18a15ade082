# Checks the GitHub Actions workflow, which cannot be run here.
step_workflow() {
    local conda=$PWD/build/actionlint
    if [[ ! -x $conda/bin/actionlint ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "The workflow is not checked: that needs micromamba, to install actionlint."
            [[ -z ${CI:-} ]] || fail "CI may not leave this step out"
            exit $left_out
        fi
        install_from_conda "$conda" actionlint=1.7 shellcheck
    fi
    # actionlint hands the workflow's scripts to the shellcheck on the PATH.
    PATH="$conda/bin:$PATH" actionlint .github/workflows/*.yml
}
