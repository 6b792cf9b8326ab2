//! Zeroed memory for vector loops.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Smaller buffers come from the heap, which reuses its memory.
const LARGE: usize = 12 * HUGE_PAGE;

/// A zeroed slice that starts on a cache line.
///
/// A large one prefers huge pages, since faults on small ones can cost more than computing the kernel. But a virtual
/// machine may have handed its free huge pages back to the host, which makes them several times slower still, so
/// the buffer stops asking for them once most are slow to arrive.
#[derive(Debug)]
pub struct Buffer<T> {
    memory: Memory,
    len: usize,
    pages: Pages,
    element: PhantomData<T>,
}

#[derive(Debug)]
enum Memory {
    /// Words, and the byte at which the slice starts.
    Heap(Vec<u64>, usize),
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// `len` zeros.
    pub fn new(len: usize) -> Self {
        let mapped = (len * size_of::<T>() >= LARGE).then(|| Self::reserve(len)).flatten();
        let mut buffer = mapped.unwrap_or_else(|| {
            let words = vec![0_u64; (len * size_of::<T>() + CACHE_LINE).div_ceil(8)];
            let start = words.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            Buffer { memory: Memory::Heap(words, start), len, pages: Pages::default(), element: PhantomData }
        });
        buffer.commit(len);
        buffer
    }

    /// `len` zeros that take no memory until they are written, if the system grants that many.
    pub(crate) fn reserve(len: usize) -> Option<Self> {
        let map = MmapMut::map_anon((len * size_of::<T>()).next_multiple_of(HUGE_PAGE)).ok()?;
        let pages = Pages { provided: 0, small_until: 2 * HUGE_PAGE };
        Some(Buffer { memory: Memory::Mapped(map), len, pages, element: PhantomData })
    }

    /// Gets pages for the first `len` elements, which are about to be written.
    pub(crate) fn commit(&mut self, len: usize) {
        #[cfg(target_os = "linux")]
        if let Memory::Mapped(map) = &self.memory {
            self.pages.provide(map, len * size_of::<T>());
        }
    }
}

/// The bytes of a mapping that have pages, and those up to which it takes small ones.
#[derive(Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
struct Pages {
    provided: usize,
    small_until: usize,
}

#[cfg(target_os = "linux")]
impl Pages {
    /// All of this is advice: where the system declines, pages arrive when they are first written.
    fn provide(&mut self, map: &MmapMut, bytes: usize) {
        use memmap2::Advice;
        use rayon::prelude::*;
        /// The most huge pages that are asked for before their speed is judged.
        const BATCH: usize = 8;
        const PIECE: usize = HUGE_PAGE / 8;
        const SLOW: std::time::Duration = std::time::Duration::from_micros(700);
        while self.provided < bytes {
            let start = self.provided;
            if start < self.small_until {
                self.provided = bytes.next_multiple_of(PIECE).min(self.small_until);
                let pieces = (start..self.provided).step_by(PIECE);
                crate::threads::each(pieces, |_, piece| drop(map.advise_range(Advice::PopulateWrite, piece, PIECE)));
            } else {
                self.provided = bytes.next_multiple_of(HUGE_PAGE).min(start + BATCH * HUGE_PAGE);
                drop(map.advise_range(Advice::HugePage, start, self.provided - start));
                let is_slow = |page| {
                    let clock = std::time::Instant::now();
                    drop(map.advise_range(Advice::PopulateWrite, page, HUGE_PAGE));
                    clock.elapsed() > SLOW
                };
                let pages = (start..self.provided).into_par_iter().step_by(HUGE_PAGE);
                if 2 * pages.clone().filter(|&page| is_slow(page)).count() > pages.len() {
                    self.small_until = start + 64 * HUGE_PAGE;
                }
            }
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let bytes: &[u8] = match &self.memory {
            Memory::Heap(words, start) => &bytemuck::cast_slice(words)[*start..],
            Memory::Mapped(map) => map,
        };
        bytemuck::cast_slice(&bytes[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes: &mut [u8] = match &mut self.memory {
            Memory::Heap(words, start) => &mut bytemuck::cast_slice_mut(words)[*start..],
            Memory::Mapped(map) => map,
        };
        bytemuck::cast_slice_mut(&mut bytes[..self.len * size_of::<T>()])
    }
}
