//! Generates the C header into `OUT_DIR`. A test keeps `include/emcompute.h` equal to it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "c-api")]
    write_header()?;
    Ok(())
}

#[cfg(feature = "c-api")]
fn write_header() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let mut config = cbindgen::Config::from_file("cbindgen.toml")?;
    // These are not in cbindgen.toml, which also makes Python's declarations, where macros cannot be.
    config.after_includes = Some(format!(
        "
/* The version of this header. emc_version() gives that of the library. */
#define EMC_VERSION_MAJOR {}
#define EMC_VERSION_MINOR {}
#define EMC_VERSION_PATCH {}

/* One number for #if, such as 70100 for 7.1.0. The 7.0.0 header lacks it, so there it counts as 0. */
#define EMC_VERSION (EMC_VERSION_MAJOR * 10000 + EMC_VERSION_MINOR * 100 + EMC_VERSION_PATCH)

/* CUDA declares a function `all`, so under nvcc the backend of that name is all_backends. */
#ifdef __CUDACC__
#define all all_backends
#endif",
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ));
    config.trailer = Some("#ifdef __CUDACC__\n#undef all\n#endif".to_owned());
    // Unlike `with_crate`, this does not run `cargo metadata` inside the build.
    let header = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate()?;
    header.write_to_file(std::path::Path::new(&std::env::var("OUT_DIR")?).join("emcompute.h"));
    Ok(())
}
