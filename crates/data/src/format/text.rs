//! Text in blocks of whole lines, parsed in parallel and put together in order.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Mutex;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memrchr};
use rayon::prelude::*;

use super::stream::{Bytes, Stream};
use crate::{Cause, Result, limits};

/// A block and what is parsed from it stay in a core's cache.
const BLOCK_BYTES: usize = 128 << 10;
/// The size assumed for a text that fills a block, if its own is not known.
const ASSUMED_BYTES: u64 = 32 << 20;
/// The fewest lines from which a format is told.
const SAMPLE_LINES: usize = 16;

/// A stream of text whose lines end in `\n` or `\r\n`.
pub(crate) struct Text {
    bytes: Bytes,
    size: Option<u64>,
    /// Read, but not yet handed out.
    pending: Vec<u8>,
    /// The number of the first pending line.
    line: usize,
    ended: bool,
    /// Settled by the first block that is not ASCII.
    encoding: Option<&'static Encoding>,
}

/// Some whole lines.
pub(super) struct Block {
    pub text: String,
    pub first_line: usize,
    pub lines: usize,
}

/// The length of the whole lines at the start of some text.
pub(super) fn whole_lines(bytes: &[u8]) -> usize {
    memrchr(b'\n', bytes).map_or(0, |at| at + 1)
}

impl Text {
    pub(super) fn new(Stream { bytes, size, .. }: Stream) -> Self {
        let bytes = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        Self { bytes, size, pending: Vec::new(), line: 1, ended: false, encoding: None }
    }

    /// Reads a block more, or as much again as is pending.
    fn fill(&mut self) -> Result<()> {
        let (start, wanted) = (self.pending.len(), BLOCK_BYTES.max(self.pending.len()));
        let wanted = wanted.min((limits::LINE_BYTES + 1).saturating_sub(start).max(BLOCK_BYTES));
        self.pending.try_reserve(wanted)?;
        self.ended = self.bytes.by_ref().take(wanted as u64).read_to_end(&mut self.pending)? < wanted;
        let mut at = start.saturating_sub(1);
        while let Some(offset) = memchr(b'\r', &self.pending[at..]) {
            at += offset + 1;
            if self.pending.get(at).map_or(self.ended, |&next| next != b'\n') {
                self.pending[at - 1] = b'\n';
            }
        }
        Ok(())
    }

    /// Reads until `whole` finds a boundary, and gives the length up to it.
    fn fill_to(&mut self, whole: impl Fn(&[u8]) -> usize) -> Result<usize> {
        while !self.ended {
            let length = if self.pending.len() < BLOCK_BYTES / 2 { 0 } else { whole(&self.pending) };
            if length > 0 {
                return Ok(length);
            } else if self.pending.len() > limits::LINE_BYTES {
                return Err(Cause::LineLength.at_line(self.line));
            }
            self.fill()?;
        }
        Ok(self.pending.len())
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<String> {
        if self.encoding.is_none() && !bytes.is_ascii() {
            self.encoding = Some(str::from_utf8(&bytes).map_or_else(|_| guess_encoding(&bytes), |_| UTF_8));
        }
        let (encoding, line) = (self.encoding.unwrap_or(UTF_8), self.line);
        if encoding != UTF_8 {
            return Ok(encoding.decode_without_bom_handling(&bytes).0.into_owned());
        }
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Cause::Encoding(encoding.name()).at_line(line + memchr_iter(b'\n', valid).count())
        })
    }

    /// The first lines, which stay in the stream.
    pub(super) fn sample(&mut self) -> Result<String> {
        let enough =
            |bytes: &[u8]| bytes.len() > limits::LINE_BYTES || memchr_iter(b'\n', bytes).count() >= SAMPLE_LINES;
        let length = self.fill_to(|bytes| if enough(bytes) { whole_lines(bytes) } else { 0 })?;
        self.decode(self.pending[..length].to_vec())
    }

    /// Discards lines of the sample.
    pub(super) fn skip_lines(&mut self, lines: usize) {
        let length: usize = self.pending.split_inclusive(|&byte| byte == b'\n').take(lines).map(<[u8]>::len).sum();
        self.pending.drain(..length);
        self.line += lines;
    }

    fn next_block(&mut self, whole: impl Fn(&[u8]) -> usize) -> Result<Option<Block>> {
        let length = self.fill_to(whole)?;
        if length == 0 {
            return Ok(None);
        }
        let rest = self.pending.split_off(length);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let (text, first_line) = (self.decode(bytes)?, self.line);
        let lines = memchr_iter(b'\n', text.as_bytes()).count();
        self.line += lines;
        Ok(Some(Block { text, first_line, lines }))
    }

    pub(super) fn into_string(mut self, most: usize) -> Result<String> {
        Ok(self
            .next_block(|bytes| if bytes.len() > most { bytes.len() } else { 0 })?
            .map(|block| block.text)
            .unwrap_or_default())
    }

    /// Cuts the text into blocks where `whole` allows, parses them on the current thread pool and appends the
    /// parts in order, each with the number of blocks like its own that the text may hold. The error reported is the
    /// first in the file.
    pub(super) fn parse<Part: Send>(
        self,
        whole: impl Fn(&[u8]) -> usize + Sync,
        parse: impl Fn(&Block) -> Result<Part> + Sync,
        mut append: impl FnMut(Part, f64) -> Result<()> + Send,
    ) -> Result<()> {
        let is_short = self.ended;
        let size = if is_short { 0 } else { self.size.unwrap_or(ASSUMED_BYTES) };
        let append = |(part, length): (Part, usize)| append(part, size as f64 / length as f64);
        let source = Mutex::new((Some(self), 0..));
        let sink = Mutex::new(Ordered { append, waiting: BTreeMap::new(), next: 0, outcome: Ok(()) });
        let take = || {
            let (text, numbers) = &mut *source.lock().ok()?;
            let block = text.as_mut()?.next_block(&whole).inspect_err(|_| *text = None).transpose()?;
            Some((numbers.next()?, block))
        };
        let work = || {
            while let Some((number, block)) = take() {
                let part = block.and_then(|block| Ok((parse(&block)?, block.text.len())));
                if !sink.lock().is_ok_and(|mut sink| sink.put(number, part)) {
                    break;
                }
            }
        };
        if is_short {
            work()
        } else {
            (0..rayon::current_num_threads()).into_par_iter().for_each(|_| work())
        }
        sink.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).outcome
    }
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + BLOCK_BYTES)], false);
    detector.guess(None, Utf8Detection::Deny)
}

/// Appends numbered parts in order, however they arrive.
struct Ordered<Part, Append> {
    append: Append,
    waiting: BTreeMap<usize, Result<Part>>,
    next: usize,
    outcome: Result<()>,
}

impl<Part, Append: FnMut(Part) -> Result<()>> Ordered<Part, Append> {
    /// Takes a part, and says whether more are wanted.
    fn put(&mut self, number: usize, part: Result<Part>) -> bool {
        self.waiting.insert(number, part);
        while self.outcome.is_ok()
            && let Some(part) = self.waiting.remove(&self.next)
        {
            self.outcome = part.and_then(&mut self.append);
            self.next += 1;
        }
        self.outcome.is_ok()
    }
}
