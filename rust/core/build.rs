//! Copies the OpenBLAS build of the `scipy-openblas32` package into `OUT_DIR`, from where maturin
//! packs it into the wheel and `cargo test` and `cargo bench` load it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const FIND: &str = "import scipy_openblas32 as blas; print(blas.get_lib_dir())";

fn library_folder(python: &Path) -> Option<PathBuf> {
    let output = Command::new(python).args(["-c", FIND]).output().ok()?;
    let printed = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| printed.trim().into())
}

/// OpenBLAS itself, or the Fortran runtime that some of its builds need beside them.
fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".so", ".dylib", ".dll"].iter().any(|end| name.contains(end))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=PYO3_PYTHON");
    let venv = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../.venv");
    let folder = env::var_os("PYO3_PYTHON")
        .map(PathBuf::from)
        .into_iter()
        .chain([venv.join("bin/python"), venv.join("Scripts/python.exe")])
        .find_map(|python| library_folder(&python))
        .ok_or(
            "LAPACK was not found. Run `make setup`, or set PYO3_PYTHON to a Python with scipy-openblas32.",
        )?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut lapack = None;
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        if is_shared_library(&path) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // A new file, not an overwrite: a running process may have the old one mapped.
            let _ = fs::remove_file(out.join(&*name));
            fs::copy(&path, out.join(&*name))?;
            if name.contains("scipy_openblas") {
                lapack = Some(name.into_owned());
            }
        }
    }
    // maturin would pack a wheel without the library, and only warn.
    let name = lapack.ok_or_else(|| {
        format!("LAPACK was not found in {}. Install scipy-openblas32 again.", folder.display())
    })?;
    println!("cargo::rustc-env=EIKG_LAPACK_FILE={name}");
    Ok(())
}
