//! Generates the gRPC code with protox, so that building needs no `protoc`.

use std::path::PathBuf;
use std::{env, error, fs};

fn main() -> Result<(), Box<dyn error::Error>> {
    println!("cargo::rerun-if-changed=nqueens");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true);
    let files = ["admin", "status", "worker"].map(|name| format!("nqueens/v2/{name}.proto"));
    compiler.open_files(files)?;

    // The server offers these descriptors through gRPC reflection.
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptor.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;

    tonic_prost_build::configure().compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
