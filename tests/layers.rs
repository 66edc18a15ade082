//! Each directory of `src/` uses only what `docs/architecture.md` lets it.

use std::path::{Path, PathBuf};

/// What only `gpu/` may call.
const DRIVERS: [&str; 3] = ["wgpu", "ash", "gpu_allocator"];
/// Stands for the names that the crate's root makes public.
const PUBLIC: &str = "the public API";

/// For each layer, the paths from the crate's root that it may use, beside its own and `error`.
const LAYERS: [(&str, &[&str]); 8] = [
    ("host", &["gpu", "shader"]),
    ("kernels", &["host", "shader", "plan", "gpu", "chain", PUBLIC]),
    ("shader", &[]),
    ("plan", &["shader"]),
    ("gpu", &["host", "shader", "plan", PUBLIC]),
    ("chain", &["host", "kernels", "shader", "plan", "gpu", PUBLIC]),
    ("job", &["host", "shader", "plan", "gpu", PUBLIC]),
    // The guards, pinned memory by address, ids and the limit on text have no public form.
    ("ffi", &["chain", "job", PUBLIC, "host", "kernels", "gpu::memory::pinned", "shader::front::source"]),
];

fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn is_path_part(symbol: char) -> bool {
    symbol.is_alphanumeric() || matches!(symbol, '_' | ':')
}

/// Every path outside comments, with those in the braces of a `use` spelled out.
fn paths(source: &str) -> Vec<String> {
    let code = Vec::from_iter(source.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let (mut found, mut prefixes) = (Vec::new(), Vec::<String>::new());
    for piece in code.split_inclusive(|symbol| !is_path_part(symbol)) {
        let word = piece.trim_end_matches(|symbol| !is_path_part(symbol));
        let path = prefixes.concat() + word;
        if piece.ends_with("::{") {
            prefixes.push(word.into());
        } else if !word.is_empty() && path.contains("::") {
            found.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    found
}

/// The paths that a file may not use. It is `depth` modules below the crate's root.
fn trespasses(layer: &str, allowed: &[&str], depth: usize, source: &str) -> Vec<String> {
    let is_within = |path: &str, module: &str| format!("{path}::").starts_with(&format!("{module}::"));
    let is_allowed = |path: &String| match path.strip_prefix("crate::").or(path.strip_prefix(&"super::".repeat(depth)))
    {
        Some(path) if is_within(path, "error") || is_within(path, layer) => true,
        Some(path) if LAYERS.iter().any(|(other, _)| is_within(path, other)) => {
            allowed.iter().any(|module| is_within(path, module))
        }
        Some(path) => allowed.contains(&PUBLIC) || ["Error", "Result", "Status"].iter().any(|own| is_within(path, own)),
        None => layer == "gpu" || !DRIVERS.iter().any(|driver| is_within(path, driver)),
    };
    paths(source).into_iter().filter(|path| !is_allowed(path)).collect()
}

#[test]
fn no_file_reaches_past_its_layer() {
    let root = Path::new("src");
    let directories = root.read_dir().unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(directories.count(), LAYERS.len(), "a directory has no rule");
    for (layer, allowed) in LAYERS {
        for file in rust_files(&root.join(layer)) {
            let depth = file.strip_prefix(root).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let found = trespasses(layer, allowed, depth, &std::fs::read_to_string(&file).unwrap());
            assert!(found.is_empty(), "{} may not use {found:?}", file.display());
        }
    }
}

#[test]
fn a_trespass_is_found_however_it_is_spelled() {
    let source = "use crate::{Device, error::Result, gpu::{pool, queue::Queue}, shader};
        // wgpu::Device
        fn f(device: &wgpu::Device) { super::super::job::run(super::grid::Extent { groups }); }";
    assert_eq!(
        trespasses("plan", &["shader"], 2, source),
        ["crate::Device", "crate::gpu::pool", "crate::gpu::queue::Queue", "wgpu::Device", "super::super::job::run"]
    );
}
