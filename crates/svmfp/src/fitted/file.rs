//! The fitted file: a signature, a format version, a checksum, and the contents in postcard's encoding.

use super::{Fitted, Stored};
use crate::{Error, Output, Report, Result};
use serde::{Serialize, Serializer};
use std::path::Path;
use svmfp_kernel::{Kernel, Points};

const SIGNATURE: &[u8; 8] = b"SVMFP\0\r\n";
const VERSION: u32 = 1;

/// Leaves out the time, so that the same fit always gives the same file.
pub(super) fn timeless<S: Serializer>(report: &Report, serializer: S) -> Result<S::Ok, S::Error> {
    Report { seconds: 0.0, ..report.clone() }.serialize(serializer)
}

impl Stored {
    /// Whether every index points at something, so that no use of the contents can go out of bounds.
    fn is_consistent(&self) -> bool {
        let is_whole = |points: &Points| match points {
            Points::Dense { rows, width, values } => rows.checked_mul(*width) == Some(values.len()),
            Points::Sparse(rows) => rows.is_csr(),
        };
        let in_range = |vector: &super::StoredVector| {
            self.spaces.get(&vector.space).is_some_and(|space| match space.kernel {
                Kernel::Linear => {
                    vector.entries.is_sorted_by(|a, b| a.0 < b.0)
                        && vector.entries.iter().all(|own| own.0 < u32::MAX - 1)
                }
                Kernel::Precomputed => true,
                _ => vector.entries.iter().all(|own| (own.0 as usize) < space.support.rows()),
            })
        };
        let classes = self.labels.as_ref().and_then(|labels| self.recipe.classes(labels)).map_or(0, <[_]>::len);
        let is_sound = |machine: &super::Machine| {
            let has_classes =
                machine.pair.map_or(self.labels.is_none(), |pair| pair.0 < pair.1 && (pair.1 as usize) < classes);
            has_classes
                && machine.vectors.values().all(in_range)
                && machine.columns.iter().all(|own| own.1.len() == machine.rows.len())
        };
        self.spaces.values().all(|space| is_whole(&space.support))
            && !self.machines.is_empty()
            && (self.sigmoids.is_empty() || self.sigmoids.len() == self.machines.len())
            && self.tuning.as_ref().is_none_or(|tuning| !tuning.trials.is_empty())
            && self.machines.iter().all(is_sound)
    }
}

impl Fitted {
    /// The bytes of its file. They depend only on the model, the settings and the data.
    pub fn to_bytes(&self) -> Vec<u8> {
        let size = postcard::serialize_with_flavor(&self.stored, postcard::ser_flavors::Size::default());
        let mut bytes = vec![0; 16 + size.expect("every list has a known length")];
        postcard::to_slice(&self.stored, &mut bytes[16..]).expect("the size was measured");
        bytes[..12].copy_from_slice(&[&SIGNATURE[..], &VERSION.to_le_bytes()].concat());
        let checksum = crc32fast::hash(&bytes[16..]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// A fitted model from the bytes of its file, or what is wrong with them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Fitted, String> {
        let damaged = || "the fitted file is damaged: it was cut short or altered".to_string();
        let rest = bytes.strip_prefix(SIGNATURE).ok_or("this is not a fitted file; `solve -o` writes one")?;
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
        let stored = is_intact
            .then(|| postcard::from_bytes::<Stored>(contents).ok())
            .flatten()
            .filter(Stored::is_consistent)
            .ok_or_else(damaged)?;
        let program = svmfp_lang::parse_definitions(&stored.program).map_err(|_| damaged())?;
        Ok(Fitted { stored, program: program.into(), expansions: Default::default() })
    }

    /// Writes its file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::new(path.as_ref(), [])?.write(&self.to_bytes())
    }

    /// Reads a fitted file.
    pub fn load(path: impl AsRef<Path>) -> Result<Fitted> {
        let bytes = std::fs::read(&path)
            .map_err(|error| Error::file(path.as_ref(), format!("cannot be read: {}", error.kind())))?;
        Fitted::from_bytes(&bytes).map_err(|problem| Error::file(path.as_ref(), problem))
    }
}
