//! Generates the gRPC stubs. `protox` parses the schema, so no `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    // The crate embeds every file in this folder, and must notice a new one.
    println!("cargo::rerun-if-changed=web");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let mut schema = protox::Compiler::new(["proto"])?;
    // Source info carries the comments into the Rust docs and `grpcurl describe`.
    schema.include_source_info(true).include_imports(true);
    schema.open_file("divisorgame/v1/divisor_game.proto")?;
    fs::write(out.join("descriptors.bin"), schema.encode_file_descriptor_set())?;

    tonic_prost_build::configure()
        .build_server(env::var_os("CARGO_FEATURE_SERVER").is_some())
        .codec_path("crate::proto::Codec")
        .compile_fds(schema.file_descriptor_set())?;
    Ok(())
}
