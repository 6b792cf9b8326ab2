//! The bytes of a file, decompressed.

use std::fs::Metadata;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::limits::{EXPANDED_BYTES, EXPANSION};

pub(crate) type Bytes = Box<dyn Read + Send>;

/// The memory that an xz decoder may take, in KiB: four times what `xz -9` needs.
const XZ_MEMORY: u32 = 260 << 10;

/// An open file.
pub(super) struct Stream {
    /// The first few bytes.
    pub magic: Vec<u8>,
    /// A reader of all of them.
    pub bytes: Bytes,
    /// Their number, if that is known in advance.
    pub size: Option<u64>,
}

/// Opens a file, or standard input for `-`.
pub(super) fn open(path: &Path) -> io::Result<Stream> {
    let plain = if path == Path::new("-") {
        peek(Box::new(io::stdin()), None)?
    } else {
        let file = std::fs::File::open(path)?;
        let size = file.metadata().ok().filter(Metadata::is_file).map(|facts| facts.len());
        peek(Box::new(file), size)?
    };
    let decoder: fn(io::BufReader<Counted>) -> Bytes = match plain.magic[..] {
        [0x1f, 0x8b, ..] => |packed| Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            |packed| Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, XZ_MEMORY))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41] => |packed| Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        _ => return Ok(plain),
    };
    let packed = Arc::new(AtomicU64::new(0));
    let bytes = decoder(io::BufReader::new(Counted { bytes: plain.bytes, total: packed.clone() }));
    peek(Box::new(Expanded { bytes, total: 0, packed }), None)
}

fn peek(mut bytes: Bytes, size: Option<u64>) -> io::Result<Stream> {
    let mut magic = Vec::new();
    bytes.by_ref().take(6).read_to_end(&mut magic)?;
    Ok(Stream { magic: magic.clone(), bytes: Box::new(Cursor::new(magic).chain(bytes)), size })
}

/// Counts the bytes that a decoder consumes.
struct Counted {
    bytes: Bytes,
    total: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.total.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}

/// Stops a decoder whose output is out of all proportion to its input.
struct Expanded {
    bytes: Bytes,
    total: u64,
    packed: Arc<AtomicU64>,
}

impl Read for Expanded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.total += length as u64;
        if self.total > EXPANDED_BYTES.max(EXPANSION * self.packed.load(Relaxed)) {
            let size = EXPANDED_BYTES >> 20;
            return Err(io::Error::other(format!(
                "it expands past the limit of {size} MiB and {EXPANSION} times its size; decompress it first"
            )));
        }
        Ok(length)
    }
}
