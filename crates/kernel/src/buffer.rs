//! Zeroed memory for vector loops.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// A zeroed slice that starts on a cache line. A large one takes memory only as it is written, in huge pages
/// where the system has them, since faults on small pages cost more than computing the kernel.
#[derive(Debug)]
pub struct Buffer<T> {
    memory: Memory,
    len: usize,
    element: PhantomData<T>,
}

#[derive(Debug)]
enum Memory {
    Heap(Vec<u64>, usize),
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// `len` zeros.
    pub fn new(len: usize) -> Self {
        Self::mapped(len).unwrap_or_else(|| {
            let values = vec![0_u64; (len * size_of::<T>() + CACHE_LINE).div_ceil(8)];
            let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            Buffer { memory: Memory::Heap(values, start), len, element: PhantomData }
        })
    }

    /// `len` zeros, or as many as the system grants.
    pub(crate) fn at_most(mut len: usize) -> Self {
        while len * size_of::<T>() >= HUGE_PAGE {
            match Self::mapped(len) {
                Some(buffer) => return buffer,
                None => len /= 4,
            }
        }
        Self::new(len)
    }

    fn mapped(len: usize) -> Option<Self> {
        let bytes = Some(len * size_of::<T>()).filter(|&bytes| bytes >= HUGE_PAGE)?;
        let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).ok()?;
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        Some(Buffer { memory: Memory::Mapped(map), len, element: PhantomData })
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
