//! The OpenBLAS that ships with the package and is loaded on first use, and its SVD.

use std::ffi::{c_char, c_int};
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;
use ndarray::{Array1, Array2};
use ndarray_linalg::{JobSvd, SVDDCInto};

use crate::engine::runtime;
use crate::errors::{Error, LapackError, MemoryRequest, Overflow, Result};

/// `dgesdd`, with the hidden length of its character argument at the end.
type Gesdd = unsafe extern "C" fn(
    *const c_char,
    *const c_int,
    *const c_int,
    *mut f64,
    *const c_int,
    *mut f64,
    *mut f64,
    *const c_int,
    *mut f64,
    *const c_int,
    *mut f64,
    *const c_int,
    *mut c_int,
    *mut c_int,
    usize,
);

/// `dpotrf` and `dpotri`, with the same hidden length.
type OnTriangle =
    unsafe extern "C" fn(*const c_char, *const c_int, *mut f64, *const c_int, *mut c_int, usize);
type Int = c_int;

/// The routines in use. Those of BLAS have their C signatures.
pub(super) struct Routines {
    gesdd: Gesdd,
    pub potrf: OnTriangle,
    pub potri: OnTriangle,
    pub gemm: unsafe extern "C" fn(
        Int,
        Int,
        Int,
        Int,
        Int,
        Int,
        f64,
        *const f64,
        Int,
        *const f64,
        Int,
        f64,
        *mut f64,
        Int,
    ),
    pub syrk: unsafe extern "C" fn(Int, Int, Int, Int, Int, f64, *const f64, Int, f64, *mut f64, Int),
    pub trsm: unsafe extern "C" fn(Int, Int, Int, Int, Int, Int, Int, f64, *const f64, Int, *mut f64, Int),
    _library: Library,
}

/// The library and its first buffers, in float64 values.
const MEMORY_TO_LOAD: f64 = 1.2e7;

/// An SVD of more multiply-adds than this runs on a thread that Ctrl-C can abandon.
const LONG_SVD: usize = 100_000_000;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static LOADED: OnceLock<Result<Routines>> = OnceLock::new();

/// Says where the OpenBLAS library lies, for a program that runs away from its build folder.
/// Only the first call counts.
pub fn set_lapack_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

fn load() -> Result<Routines> {
    let path = FOLDER.get_or_init(|| env!("OUT_DIR").into()).join(env!("EIKG_LAPACK_FILE"));
    // SAFETY: this is the pinned OpenBLAS build, whose initialisers have no preconditions, and the
    // signatures are those of its headers. The library is kept beside the function pointers.
    let open = || unsafe {
        let library = open_privately(&path)?;
        // The callers are parallel already, and one thread keeps results reproducible.
        library.get::<unsafe extern "C" fn(c_int)>("scipy_openblas_set_num_threads")?(1);
        let routines = Routines {
            gesdd: *library.get("scipy_dgesdd_")?,
            potrf: *library.get("scipy_dpotrf_")?,
            potri: *library.get("scipy_dpotri_")?,
            gemm: *library.get("scipy_cblas_dgemm")?,
            syrk: *library.get("scipy_cblas_dsyrk")?,
            trsm: *library.get("scipy_cblas_dtrsm")?,
            _library: library,
        };
        #[cfg(unix)]
        super::fork_gate::install();
        Ok(routines)
    };
    open().map_err(|error: libloading::Error| {
        // The system's own reason is the error's source.
        let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        Error::Lapack(LapackError::Load { path: path.clone(), reason })
    })
}

/// Loads LAPACK now, or waits for the thread that is loading it. Otherwise it loads on first use.
///
/// Call this before a `fork` while other threads fit, since a child cannot finish a load that its
/// parent began.
pub fn load_lapack() -> Result<()> {
    routines().map(drop)
}

fn routines() -> Result<&'static Routines> {
    if LOADED.get().is_none() {
        // OpenBLAS ends the process if it cannot map its buffers.
        runtime::require_memory(MEMORY_TO_LOAD, || MemoryRequest::Lapack)?;
    }
    LOADED.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Runs a call of OpenBLAS, which no `fork` interrupts.
pub(super) fn with_routines<T>(call: impl FnOnce(&Routines) -> T) -> Result<T> {
    // Outside the fork gate. OpenBLAS registers a fork handler as it loads, and before glibc 2.36 that
    // needs a lock which a `fork` holds while it waits at the gate.
    let routines = routines()?;
    #[cfg(unix)]
    let _entered = super::fork_gate::enter();
    Ok(call(routines))
}

/// Opens the library so that it uses its own symbols, even beside SciPy's copy of them.
///
/// # Safety
/// The library's initialisers run.
unsafe fn open_privately(path: &std::path::Path) -> std::result::Result<Library, libloading::Error> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the caller's guarantee.
    return unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_DEEPBIND) }
        .map(Into::into);
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    // SAFETY: the caller's guarantee.
    return unsafe { Library::new(path) };
}

/// The symbol that `ndarray-linalg` links against.
///
/// # Safety
/// The arguments must be valid for LAPACK's `dgesdd`.
#[unsafe(no_mangle)]
unsafe extern "C" fn dgesdd_(
    job: *const c_char,
    m: *const c_int,
    n: *const c_int,
    a: *mut f64,
    lda: *const c_int,
    s: *mut f64,
    u: *mut f64,
    ldu: *const c_int,
    vt: *mut f64,
    ldvt: *const c_int,
    work: *mut f64,
    lwork: *const c_int,
    iwork: *mut c_int,
    info: *mut c_int,
) {
    // SAFETY: the arguments are passed on unchanged, and `info` is writable.
    unsafe {
        match LOADED.get() {
            Some(Ok(Routines { gesdd, .. })) => {
                gesdd(job, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, iwork, info, 1)
            }
            _ => *info = -1,
        }
    }
}

type Parts = (Option<Array2<f64>>, Array1<f64>, Option<Array2<f64>>);

fn decompose(matrix: Array2<f64>, job: JobSvd) -> Result<Parts> {
    // dgesdd can loop for ever on an infinity.
    if !matrix.iter().all(|value| value.is_finite()) {
        return Err(Error::from(Overflow::LeastSquares));
    }
    let (rows, columns) = matrix.dim();
    if matrix.is_empty() {
        return Ok((Some(Array2::zeros((rows, 0))), Array1::zeros(0), Some(Array2::zeros((0, columns)))));
    }
    // ndarray-linalg rejects the strides that slicing leaves on an axis of length 1.
    let matrix =
        Array2::from_shape_vec((rows, columns), matrix.iter().copied().collect()).expect("the same shape");
    let call = move || {
        with_routines(|_| matrix.svddc_into(job))?
            .map_err(|error| Error::Lapack(LapackError::Svd(error.to_string())))
    };
    if rows * columns * rows.min(columns) > LONG_SVD { runtime::abandonable(call) } else { call() }
}

/// The thin decomposition `u * diag(values) * vt`, largest value first.
pub struct Svd {
    pub u: Array2<f64>,
    pub values: Array1<f64>,
    pub vt: Array2<f64>,
}

impl Svd {
    pub fn new(matrix: Array2<f64>) -> Result<Self> {
        let (u, values, vt) = decompose(matrix, JobSvd::Some)?;
        let (u, vt) = u.zip(vt).expect("vectors were asked for");
        Ok(Self { u, values, vt })
    }
}

pub fn singular_values(matrix: Array2<f64>) -> Result<Vec<f64>> {
    Ok(decompose(matrix, JobSvd::None)?.1.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn singular_values_of_a_scaled_swap() {
        let values = singular_values(array![[0.0, 2.0], [-3.0, 0.0], [0.0, 0.0]]).unwrap();
        assert!((values[0] - 3.0).abs() < 1e-14 && (values[1] - 2.0).abs() < 1e-14);
    }

    #[test]
    fn an_infinity_never_reaches_lapack() {
        assert!(matches!(Svd::new(array![[f64::INFINITY, 1.0], [1.0, 1.0]]), Err(Error::Overflow(_))));
    }
}
