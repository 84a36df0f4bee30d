//! Errors, as values.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use crate::handle::{self, Handle};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<Error>>;

/// What sort of thing went wrong. Later versions may add kinds.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum ErrorKind {
    /// The IR or an option is malformed, or this API was misused.
    Invalid = 1,
    /// The IR is valid, but graver can't compile it.
    Unsupported = 2,
    /// A symbol is missing, or is defined twice.
    Link = 3,
    /// The operating system, or a program that graver needs, failed.
    System = 4,
    /// A bug in graver.
    Internal = 5,
}

/// What a graver_error says. Later versions may add fields at the end.
#[repr(C)]
pub struct ErrorDetails {
    pub kind: ErrorKind,
    /// One line, without the place.
    pub message: *const c_char,
    /// As a compiler would print it, with the line of IR.
    pub text: *const c_char,
    /// The function of the module in which it went wrong, or null.
    pub function: *const c_char,
    /// The name of the module whose text has the fault, or null.
    pub file: *const c_char,
    /// Counted from 1, or 0 if the file is null.
    pub line: usize,
    pub column: usize,
}

/// Why a function failed.
pub struct Error {
    details: ErrorDetails,
    /// What the details point to.
    strings: Vec<CString>,
}

impl Handle for Error {
    const NAME: &'static str = "graver_error";
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("it has no zero")
}

impl Error {
    fn new(kind: ErrorKind, message: &str, text: &str) -> Box<Error> {
        let details =
            ErrorDetails { kind, message: null(), text: null(), function: null(), file: null(), line: 0, column: 0 };
        let mut error = Box::new(Error { details, strings: Vec::new() });
        error.details.message = error.keep(message);
        error.details.text = error.keep(text);
        error
    }

    fn keep(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    pub(crate) fn plain(kind: ErrorKind, message: &str) -> Box<Error> {
        Error::new(kind, message, &format!("error: {message}"))
    }

    pub(crate) fn misuse(message: impl AsRef<str>) -> Box<Error> {
        Error::plain(ErrorKind::Invalid, message.as_ref())
    }
}

impl From<graver::Error> for Box<Error> {
    fn from(cause: graver::Error) -> Box<Error> {
        let kind = match cause.kind() {
            graver::ErrorKind::Invalid => ErrorKind::Invalid,
            graver::ErrorKind::Unsupported => ErrorKind::Unsupported,
            graver::ErrorKind::Link => ErrorKind::Link,
            graver::ErrorKind::System => ErrorKind::System,
            _ => ErrorKind::Internal,
        };
        let mut error = Error::new(kind, cause.message(), &cause.to_string());
        if let Some(function) = cause.function() {
            error.details.function = error.keep(function);
        }
        if let Some((file, line, column)) = cause.location() {
            error.details = ErrorDetails { file: error.keep(file), line, column, ..error.details };
        }
        error
    }
}

/// Runs the body of a function of the API.
pub(crate) fn attempt(body: impl FnOnce() -> Result) -> *mut Error {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    match outcome.unwrap_or_else(|_| Err(Error::plain(ErrorKind::Internal, "graver has panicked"))) {
        Ok(()) => null_mut(),
        Err(error) => handle::new(*error),
    }
}

/// The details, which belong to the error. Null if it is no error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_error_inspect(error: *const Error) -> *const ErrorDetails {
    unsafe { handle::get(error) }.map_or(null(), |error| &raw const error.details)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn graver_error_free(error: *mut Error) {
    unsafe { handle::free(error) }
}
