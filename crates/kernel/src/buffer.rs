//! Zeroed memory for vector loops.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use memmap2::MmapMut;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Smaller buffers come from the heap, which reuses its memory.
const LARGE: usize = 12 * HUGE_PAGE;
/// A huge page that takes longer than this to arrive is slower than the small pages in its place.
const SLOW: Duration = Duration::from_micros(700);

/// A zeroed slice that starts on a cache line.
///
/// A large one prefers huge pages, since faults on small ones can cost more than computing the kernel. But a virtual
/// machine may have handed its free huge pages back to the host, which makes them several times slower still, so
/// the buffer stops asking for them once one is slow to arrive.
#[derive(Debug)]
pub struct Buffer<T> {
    memory: Memory,
    len: usize,
    /// The bytes that have been given pages, or left to get small ones when they are first written.
    committed: usize,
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
            Buffer { memory: Memory::Heap(words, start), len, committed: 0, element: PhantomData }
        });
        buffer.commit(len);
        buffer
    }

    /// `len` zeros that take no memory until they are written, if the system grants that many.
    pub(crate) fn reserve(len: usize) -> Option<Self> {
        let map = MmapMut::map_anon((len * size_of::<T>()).next_multiple_of(HUGE_PAGE)).ok()?;
        Some(Buffer { memory: Memory::Mapped(map), len, committed: 2 * HUGE_PAGE, element: PhantomData })
    }

    /// Announces that the first `len` elements are about to be written.
    pub(crate) fn commit(&mut self, len: usize) {
        let Memory::Mapped(map) = &mut self.memory else { return };
        while self.committed < len * size_of::<T>() {
            #[cfg(target_os = "linux")]
            map.advise_range(memmap2::Advice::HugePage, self.committed, HUGE_PAGE).ok();
            let start = Instant::now();
            *std::hint::black_box(&mut map[self.committed]) = 0;
            self.committed += if start.elapsed() > SLOW { 64 * HUGE_PAGE } else { HUGE_PAGE };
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
