# Runs the manual's examples. In CI it shares its first build with `python`, and its second with `bench`.
step_docs() {
    need_python_tools
    rm -rf build/docs
    with_venv "$PWD/.venv" maturin build --quiet --locked --profile dev --out build/docs
    python3 -m zipfile --extract build/docs/*.whl build/docs/python
    cargo build --locked --lib
    PYTHONPATH=$PWD/build/docs/python .venv/bin/python tests/docs/check.py "$CARGO_TARGET_DIR/debug"
}
