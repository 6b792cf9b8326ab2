//! The fitted file: a signature, a format version, a checksum, and the contents in postcard's encoding.

use super::{Fitted, LabelType, Stored};
use crate::{Error, Output, Report, Result};
use serde::{Deserialize, Serialize, Serializer};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const SIGNATURE: &[u8; 8] = b"SVMFP\0\r\n";
const VERSION: u32 = 1;

/// Leaves out the time, so that the same fit always gives the same file.
pub(super) fn timeless<S: Serializer>(report: &Report, serializer: S) -> Result<S::Ok, S::Error> {
    Report { seconds: 0.0, ..report.clone() }.serialize(serializer)
}

/// What follows the contents. No prediction depends on it, so a file may lack it and a reader may ignore it.
#[derive(Default, Serialize, Deserialize)]
struct Appendix {
    merged_labels: Vec<String>,
    label_type: Option<LabelType>,
}

fn decode(contents: &[u8]) -> Option<Fitted> {
    let (mut stored, rest) = postcard::take_from_bytes::<Stored>(contents).ok()?;
    let appendix = if rest.is_empty() { Appendix::default() } else { postcard::from_bytes(rest).ok()? };
    Arc::make_mut(&mut stored.recipe).merged_labels = appendix.merged_labels;
    stored.label_type = appendix.label_type;
    let program = svmfp_lang::parse_definitions(&stored.program).ok()?.into();
    Some(Fitted { stored, program, expansions: Default::default() }).filter(Fitted::is_consistent)
}

impl Fitted {
    /// The bytes of its file. They depend only on the model, the settings and the data.
    pub fn to_bytes(&self) -> Vec<u8> {
        let appendix = Appendix { merged_labels: self.recipe().merged_labels.clone(), label_type: self.label_type() };
        let contents = (&self.stored, appendix);
        let size = postcard::serialize_with_flavor(&contents, postcard::ser_flavors::Size::default());
        let mut bytes = vec![0; 16 + size.expect("every list has a known length")];
        postcard::to_slice(&contents, &mut bytes[16..]).expect("the size was measured");
        bytes[..12].copy_from_slice(&[&SIGNATURE[..], &VERSION.to_le_bytes()].concat());
        let checksum = crc32fast::hash(&bytes[16..]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// A fitted model from the bytes of its file, or what is wrong with them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Fitted, String> {
        let damaged = || "the fitted file is damaged: it was cut short or altered".to_string();
        if !bytes.starts_with(&SIGNATURE[..6]) {
            return Err("this is not a fitted file; `solve -o` writes one".into());
        }
        // The signature ends in a line end, which a transfer as text changes.
        let rest = bytes.strip_prefix(SIGNATURE).ok_or_else(damaged)?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (checksum, contents) = rest.split_first_chunk().ok_or_else(damaged)?;
        if u32::from_le_bytes(*version) > VERSION {
            return Err(format!(
                "the fitted file has format version {}, from a newer release; this one reads version {VERSION}",
                u32::from_le_bytes(*version)
            ));
        }
        let is_intact =
            u32::from_le_bytes(*version) == VERSION && crc32fast::hash(contents) == u32::from_le_bytes(*checksum);
        is_intact.then(|| decode(contents)).flatten().ok_or_else(damaged)
    }

    /// Writes its file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::new(path.as_ref(), [])?.write(&self.to_bytes())
    }

    /// Reads a fitted file.
    pub fn load(path: impl AsRef<Path>) -> Result<Fitted> {
        let read = || {
            let (mut file, mut bytes) = (std::fs::File::open(&path)?, Vec::new());
            (&mut file).take(SIGNATURE.len() as u64).read_to_end(&mut bytes)?;
            // Any other file is refused by its start, however long it is.
            if bytes == SIGNATURE {
                file.read_to_end(&mut bytes)?;
            }
            std::io::Result::Ok(bytes)
        };
        let bytes = read().map_err(|error| Error::file(path.as_ref(), format!("cannot be read: {}", error.kind())))?;
        Fitted::from_bytes(&bytes).map_err(|problem| Error::file(path.as_ref(), problem))
    }
}
