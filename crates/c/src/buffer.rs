//! Compiling to bytes.

use std::ffi::c_void;

use crate::error::attempt;
use crate::handle::{self, Handle};
use crate::{Error, Module, Options};

/// Bytes that graver has made.
pub struct Buffer(pub(crate) Vec<u8>);

impl Handle for Buffer {
    const NAME: &'static str = "graver_buffer";
}

/// Compiles a module to a position-independent object. It spends the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_emit_object(
    options: *const Options,
    module: *mut Module,
    object: *mut *mut Buffer,
) -> *mut Error {
    attempt(|| {
        let (object, options, module) =
            unsafe { (handle::output(object)?, handle::get(options)?, Module::take(module)?) };
        *object = handle::new(Buffer(options.compiler.object(module)?));
        Ok(())
    })
}

/// The bytes, which belong to the buffer. Null if it is no buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_buffer_data(buffer: *const Buffer) -> *const c_void {
    unsafe { handle::get(buffer) }.map_or(std::ptr::null(), |buffer| buffer.0.as_ptr().cast())
}

/// Zero if it is no buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_buffer_size(buffer: *const Buffer) -> usize {
    unsafe { handle::get(buffer) }.map_or(0, |buffer| buffer.0.len())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_buffer_free(buffer: *mut Buffer) {
    unsafe { handle::free(buffer) }
}
