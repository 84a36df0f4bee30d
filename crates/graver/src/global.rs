//! The description of a global variable.

/// A variable's contents and properties, for [`Module::add_global`](crate::Module::add_global).
#[derive(Clone, Debug)]
#[must_use]
pub struct Global {
    /// `None` for a variable that is defined elsewhere.
    pub(crate) bytes: Option<Vec<u8>>,
    pub(crate) size: u64,
    pub(crate) align: Option<u64>,
    pub(crate) is_constant: bool,
    pub(crate) is_thread_local: bool,
}

impl Global {
    /// A variable that starts with these contents.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Global {
        let bytes = bytes.into();
        Global { size: bytes.len() as u64, bytes: Some(bytes), ..Global::imported() }
    }

    /// A variable that starts with `size` zeros.
    pub fn zeroed(size: u64) -> Global {
        Global { size, ..Global::new([]) }
    }

    /// A variable that the host or another module defines.
    pub fn imported() -> Global {
        Global { bytes: None, size: 0, align: None, is_constant: false, is_thread_local: false }
    }

    /// Never written, so that the optimizer may read it.
    pub fn constant(self) -> Global {
        Global { is_constant: true, ..self }
    }

    /// Each thread has its own.
    pub fn thread_local(self) -> Global {
        Global { is_thread_local: true, ..self }
    }

    /// At a multiple of `bytes`. The default is the largest power of two, up to 16, that divides the size.
    pub fn align(self, bytes: u64) -> Global {
        Global { align: Some(bytes), ..self }
    }
}
