//! The committed C header is the one that the source generates.

#![cfg(feature = "c-api")]

const GENERATED: &str = include_str!(concat!(env!("OUT_DIR"), "/emcompute.h"));

#[test]
fn the_committed_header_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/include/emcompute.h");
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(committed.lines().eq(GENERATED.lines()), "include/emcompute.h is stale: run scripts/update-header");
}
