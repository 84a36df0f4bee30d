//! Checks what C hands over, as far as that can be checked.

use std::ffi::{CStr, c_char, c_void};

use crate::error::{Error, Result};

/// A type that C holds by a pointer.
pub(crate) trait Handle: Sized {
    /// As the header calls it.
    const NAME: &'static str;
}

/// A handle points to the value, whatever its type. The tag lies just before that.
#[repr(C)]
struct Tagged<T> {
    tag: Tag,
    value: T,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(16))]
struct Tag([u8; 16]);

impl Tag {
    const fn of<T: Handle>() -> Tag {
        assert!(align_of::<T>() <= align_of::<Tag>());
        let mut bytes = [0; 16];
        bytes.split_at_mut(T::NAME.len()).0.copy_from_slice(T::NAME.as_bytes());
        Tag(bytes)
    }
}

pub(crate) fn new<T: Handle>(value: T) -> *mut T {
    let tagged = Box::into_raw(Box::new(Tagged { tag: const { Tag::of::<T>() }, value }));
    tagged.wrapping_byte_add(size_of::<Tag>()).cast()
}

/// # Safety
///
/// `handle` is null, or is a live handle of any type.
unsafe fn tagged<T: Handle>(handle: *const T) -> Result<*mut Tagged<T>> {
    if handle.is_null() {
        return Err(Error::misuse(format!("a `{}` is null", T::NAME)));
    }
    let tag = handle.wrapping_byte_sub(size_of::<Tag>()).cast::<Tag>();
    // SAFETY: Every handle has a tag there.
    if unsafe { tag.read() } != const { Tag::of::<T>() } {
        return Err(Error::misuse(format!("an argument is not a `{}`", T::NAME)));
    }
    Ok(tag.cast_mut().cast())
}

/// # Safety
///
/// As for [`tagged`], and nothing changes the value meanwhile.
pub(crate) unsafe fn get<'a, T: Handle>(handle: *const T) -> Result<&'a T> {
    // SAFETY: By this function's contract.
    Ok(unsafe { &(*tagged(handle)?).value })
}

/// # Safety
///
/// As for [`tagged`], and nothing else uses the value meanwhile.
pub(crate) unsafe fn get_mut<'a, T: Handle>(handle: *mut T) -> Result<&'a mut T> {
    // SAFETY: By this function's contract.
    Ok(unsafe { &mut (*tagged(handle)?).value })
}

/// Leaves a handle of another type alone.
///
/// # Safety
///
/// As for [`tagged`], and nothing uses the value again.
pub(crate) unsafe fn free<T: Handle>(handle: *mut T) {
    // SAFETY: By this function's contract, and `new` made the box.
    let free = || unsafe { tagged(handle).map(|tagged| drop(Box::from_raw(tagged))) };
    // There is nobody to tell.
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(free));
}

/// Where a result goes, which is given the value that stands for none.
///
/// # Safety
///
/// `place` is null, or can be written.
pub(crate) unsafe fn output<'a, T: Default>(place: *mut T) -> Result<&'a mut T> {
    if place.is_null() {
        return Err(Error::misuse("the place for the result is null"));
    }
    // SAFETY: By this function's contract.
    unsafe {
        place.write(T::default());
        Ok(&mut *place)
    }
}

/// # Safety
///
/// `text` is null, or is a string.
pub(crate) unsafe fn string<'a>(text: *const c_char) -> Result<&'a str> {
    if text.is_null() {
        return Err(Error::misuse("a string is null"));
    }
    // SAFETY: By this function's contract.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|_| Error::misuse("a string is not UTF-8"))
}

/// # Safety
///
/// `start` is null, or has `count` items.
pub(crate) unsafe fn slice<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Error::misuse("an array is null")),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(Error::misuse("an array is too long")),
        // SAFETY: By this function's contract.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

/// # Safety
///
/// As for [`slice`].
pub(crate) unsafe fn bytes<'a>(start: *const c_void, size: usize) -> Result<&'a [u8]> {
    // SAFETY: By this function's contract.
    unsafe { slice(start.cast(), size) }
}
