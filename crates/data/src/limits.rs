//! The sizes past which data is refused.

/// The most bytes in one line.
pub const LINE_BYTES: usize = 128 << 20;
/// The bytes to which any compressed file may expand.
pub const EXPANDED_BYTES: u64 = 256 << 20;
/// The factor by which a compressed file may expand beyond [`EXPANDED_BYTES`].
pub const EXPANSION: u64 = 200;
/// The largest feature index in a LIBSVM file.
pub const FEATURE_INDEX: u32 = u32::MAX - 2;
/// The most columns in a table.
pub const COLUMNS: usize = 1 << 21;
/// The most classes.
pub const CLASSES: usize = 1000;
