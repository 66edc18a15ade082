//! `src/` has the layout that `docs/architecture.md` gives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// What only `gpu/hal/` may name.
const DRIVERS: [&str; 3] = ["wgpu", "ash", "gpu_allocator"];
const MOST_FILES_IN_A_CYCLE: usize = 12;
const MOST_FILES_IN_A_FOLDER: usize = 20;

/// The folders of the page's table, from the lowest layer up, as module paths.
fn layers() -> Vec<String> {
    let page = read_to_string("docs/architecture.md").unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layout")).unwrap();
    let folders = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/`"));
    ["error".into()].into_iter().chain(folders.map(|(folder, _)| folder.replace('/', "::"))).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The text of each Rust file by its module's path, which is empty for the root.
fn modules() -> BTreeMap<String, String> {
    let named = files(Path::new("src")).into_iter().filter_map(|file| {
        let name = file.strip_prefix("src").unwrap().to_str()?.strip_suffix(".rs")?.replace(['/', '\\'], "::");
        let name = if name == "lib" { "" } else { name.trim_end_matches("::mod") };
        Some((name.to_owned(), read_to_string(&file).unwrap()))
    });
    named.collect()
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

fn is_within(path: &str, module: &str) -> bool {
    format!("{path}::").starts_with(&format!("{module}::"))
}

/// The modules of this crate that `module` uses. A name from the root counts as the module that defines it.
fn imports(module: &str, modules: &BTreeMap<String, String>) -> BTreeSet<String> {
    let public = paths(&modules[""]);
    // Unit tests may use anything, and a visibility is no import.
    let source = modules[module].split("#[cfg(test)]").next().unwrap().replace("pub(in crate::", "");
    let found = paths(&source).into_iter().filter_map(|path| {
        let mut parts = Vec::from_iter(module.split("::"));
        for part in path.split("::") {
            match part {
                "crate" => parts.clear(),
                "super" => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        if let Some(defined) = public.iter().find(|public| public.ends_with(&format!("::{}", parts[0]))) {
            parts = defined.split("::").collect();
        }
        (1..=parts.len()).rev().map(|len| parts[..len].join("::")).find(|name| modules.contains_key(name))
    });
    found.filter(|used| used != module).collect()
}

#[test]
fn a_folder_imports_only_from_those_above_it_on_the_page() {
    let (layers, modules) = (layers(), modules());
    let layer = |module: &str| {
        layers.iter().position(|layer| is_within(module, layer)).unwrap_or_else(|| panic!("{module} is in no layer"))
    };
    let mut wrong = Vec::new();
    for module in modules.keys().filter(|module| !["", "gpu"].contains(&module.as_str())) {
        let upwards = imports(module, &modules).into_iter().filter(|used| layer(used) > layer(module));
        wrong.extend(upwards.map(|used| format!("{module} uses {used}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(layers.iter().all(|layer| modules.contains_key(layer)), "the page lists a folder that does not exist");
}

#[test]
fn only_hal_names_a_graphics_library() {
    let mut wrong = Vec::new();
    for (module, source) in modules().into_iter().filter(|(module, _)| !is_within(module, "gpu::hal")) {
        let named = paths(&source).into_iter().filter(|path| DRIVERS.iter().any(|driver| is_within(path, driver)));
        wrong.extend(named.map(|path| format!("{module} names {path}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn import_cycles_are_small() {
    let modules = modules();
    let direct = BTreeMap::from_iter(modules.keys().skip(1).map(|module| (module, imports(module, &modules))));
    let reached = BTreeMap::from_iter(direct.keys().map(|&module| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![module]);
        while let Some(module) = next.pop() {
            next.extend(direct[module].iter().filter(|&used| seen.insert(used)));
        }
        (module, seen)
    }));
    let cycles =
        reached.iter().map(|(module, used)| Vec::from_iter(used.iter().filter(|&used| reached[used].contains(module))));
    let large = BTreeSet::from_iter(cycles.filter(|cycle| cycle.len() > MOST_FILES_IN_A_CYCLE));
    assert!(large.is_empty(), "{large:?}");
}

#[test]
fn folders_are_small() {
    let files = files(Path::new("src"));
    for folder in files.iter().map(|file| file.parent()) {
        let count = files.iter().filter(|file| file.parent() == folder).count();
        assert!(count <= MOST_FILES_IN_A_FOLDER, "{folder:?} has {count} files");
    }
}

#[test]
fn an_import_is_found_however_it_is_spelled() {
    let source = "use crate::{Device, gpu::{pool, queue::Queue}};
        // crate::ffi::Export
        fn f(list: std::vec::Vec<u8>) { super::super::job::run(super::grid::Extent { groups }); }";
    let empty = ["ffi", "gpu::api", "gpu::pool", "gpu::queue", "job", "plan::grid"].map(|name| (name, ""));
    let all = empty.into_iter().chain([("", "pub use gpu::api::Device;"), ("plan::own", source)]);
    let modules = all.map(|(name, text)| (name.into(), text.into())).collect();
    assert_eq!(
        Vec::from_iter(imports("plan::own", &modules)),
        ["gpu::api", "gpu::pool", "gpu::queue", "job", "plan::grid"]
    );
}
