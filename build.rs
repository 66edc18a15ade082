//! Generates the C header into `OUT_DIR`. A test keeps `include/emcompute.h` equal to it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    // Unlike `with_crate`, this does not run `cargo metadata` inside the build.
    let header = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate()?;
    header.write_to_file(std::path::Path::new(&std::env::var("OUT_DIR")?).join("emcompute.h"));
    Ok(())
}
