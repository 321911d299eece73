//! Generates the gRPC code and its JSON form. The proto is compiled in Rust, so no protoc is needed.

use std::error::Error;
use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    if std::env::var_os("CARGO_FEATURE_REALSENSE").is_some() {
        // librealsense has an LZ4 of its own, and fails to read .bag files if the one linked in
        // here for MCAP is exported and takes its place.
        println!("cargo::rustc-link-arg=-Wl,--exclude-libs,ALL");
    }
    let descriptors = protox::compile(["tablesight/v1/recognizer.proto"], ["proto"])?;
    let encoded = descriptors.encode_to_vec();
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), &encoded)?;
    tonic_prost_build::configure()
        .compile_well_known_types(true)
        .extern_path(".google.protobuf", "::pbjson_types")
        .bytes(".tablesight.v1.Picture.data")
        .compile_fds(descriptors)?;
    pbjson_build::Builder::new().register_descriptors(&encoded)?.build(&[".tablesight"])?;
    Ok(())
}
