//! A run of items in some array, in half the room of a `Range<usize>`.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `array`, and says where they went.
    #[inline]
    pub fn append<T: Copy>(array: &mut Vec<T>, items: &[T]) -> Span {
        array.extend_from_slice(items);
        Span::new(array.len() - items.len(), array.len())
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of<T>(self, array: &[T]) -> &[T] {
        &array[self.range()]
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }
}
