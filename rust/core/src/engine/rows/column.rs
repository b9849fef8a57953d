//! Where one column's numbers lie, and their machine type.

/// Rows are prefetched only if they start at most this many row lengths apart. Beyond that, most of
/// the memory fetched would belong to other columns.
pub(super) const MOST_PREFETCHED_SPACING: usize = 2;

/// A machine type, in native byte order.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum NumberType {
    F64,
    F32,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    /// One byte, which is 1 unless it is 0.
    Bool,
}

/// A machine value that can be read as a number. Every bit pattern must be valid.
pub(super) trait Number: bytemuck::AnyBitPattern {
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty),+) => {
        $(impl Number for $type {
            #[inline(always)]
            #[allow(clippy::unnecessary_cast)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        })+
    };
}
numbers!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);

/// A boolean as NumPy stores it. Image libraries write 255 for true.
#[derive(Clone, Copy, bytemuck::AnyBitPattern)]
pub(super) struct Flag(u8);

impl Number for Flag {
    #[inline(always)]
    fn to_f64(self) -> f64 {
        f64::from(self.0.min(1))
    }
}

/// Evaluates `body` with `T` as the Rust type of `kind`.
macro_rules! with_type {
    ($kind:expr, |$T:ident| $body:expr) => {
        with_type!($kind, $T, $body, F64 f64, F32 f32, I64 i64, I32 i32, I16 i16, I8 i8,
            U64 u64, U32 u32, U16 u16, U8 u8, Bool super::column::Flag)
    };
    ($kind:expr, $T:ident, $body:expr, $($name:ident $type:ty),+) => {
        match $kind {
            $(NumberType::$name => {
                type $T = $type;
                $body
            })+
        }
    };
}
pub(crate) use with_type;

/// Where one column's values lie.
#[derive(Debug, Clone, Copy)]
pub struct Column {
    /// The first value.
    pub start: *const u8,
    /// Bytes from one row to the next.
    pub stride: isize,
    /// The type of the values.
    pub kind: NumberType,
}

impl Column {
    pub(super) fn is_slice(&self) -> bool {
        self.kind == NumberType::F64
            && self.stride == size_of::<f64>() as isize
            && self.start.cast::<f64>().is_aligned()
    }

    #[inline(always)]
    pub(super) fn address(&self, row: usize) -> *const u8 {
        self.start.wrapping_offset((row as isize).wrapping_mul(self.stride))
    }
}
