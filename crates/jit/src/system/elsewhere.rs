//! Stands in for what only Linux has. Each module has the items of its namesake, and refuses what it can't do.

/// They would register a handler that outlives its code, so the process's own are never used.
pub const OUTLIVING: [&[u8]; 7] = [
    b"atexit",
    b"at_quick_exit",
    b"_onexit",
    b"__cxa_atexit",
    b"__cxa_thread_atexit",
    b"_tlv_atexit",
    b"pthread_atfork",
];

pub mod debugger {
    use crate::LinkError;

    pub(crate) enum GdbRegistration {}

    impl GdbRegistration {
        pub fn new(_write_file: impl FnOnce() -> Vec<u8>) -> Result<GdbRegistration, LinkError> {
            Err(crate::system::only_on_linux("telling GDB of code"))
        }
    }
}

pub mod dependent_libraries {
    use crate::LinkError;

    /// There is none, since [`require_loaded`] refuses them all.
    pub fn dependent_library_file(_name: &[u8]) -> Option<std::path::PathBuf> {
        None
    }

    pub(crate) fn require_loaded(_name: &[u8]) -> Result<(), LinkError> {
        Err(crate::system::only_on_linux("a dependent library"))
    }
}

/// An image has no functions of its own, and so no handlers to withdraw.
pub mod nonshared {
    use std::sync::Arc;

    pub(crate) const SIZE: usize = 0;

    pub(crate) fn offset_of(_name: &[u8]) -> Option<usize> {
        None
    }

    #[derive(Default)]
    pub(crate) struct Handle {}

    impl Handle {
        pub fn write(&self, _memory: &mut [u8], _address: usize) {}

        pub fn set_image(&self, _image: &Arc<crate::Image>) {}
    }

    /// # Safety
    ///
    /// None is needed here.
    pub(crate) unsafe fn run_exit_handlers(_handle: usize) {}
}

pub mod perf {
    use crate::LinkError;
    use crate::symbol_map::SymbolMap;

    pub(crate) fn extend_map(_: &SymbolMap) -> Result<(), LinkError> {
        Err(crate::system::only_on_linux("a map for `perf`"))
    }

    /// # Safety
    ///
    /// None is needed here.
    pub(crate) unsafe fn extend_dump(_: &std::path::Path, _: &SymbolMap) -> Result<(), LinkError> {
        Err(crate::system::only_on_linux("a jitdump file"))
    }
}

/// A program's `main` is called like any function, and its definitions replace none of the libraries'.
pub mod program {
    use std::ffi::{CStr, CString, c_char, c_int};

    use crate::image::Strings;
    use crate::{Image, LinkError, Loaded};

    pub struct InitialState {}

    impl InitialState {
        pub fn recorded() -> Option<&'static InitialState> {
            Some(&InitialState {})
        }

        /// Makes the process's last `count` arguments those of a program called `name`.
        ///
        /// # Safety
        ///
        /// None is needed here.
        pub unsafe fn restore(&self, name: &'static CStr, count: usize) -> MainArguments {
            let all = std::env::args_os();
            let earlier = all.len() - count;
            let own =
                all.skip(earlier).map(|arg| CString::new(arg.into_encoded_bytes()).expect("an argument has no zero"));
            let list = [name.to_owned()].into_iter().chain(own).map(CString::into_raw);
            MainArguments(list.chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak())
        }
    }

    /// It ends with null.
    pub struct MainArguments(&'static mut [*mut c_char]);

    pub struct Program {
        image: Loaded<Image>,
        main: usize,
        arguments: MainArguments,
    }

    impl Program {
        /// # Safety
        ///
        /// `main` is the address of the program's `main`, and the program must be safe to run from now on.
        pub unsafe fn new(
            image: Loaded<Image>,
            _: &graver_ir::Module,
            main: usize,
            arguments: MainArguments,
        ) -> Result<Program, LinkError> {
            if !image.inner.ifuncs.is_empty() {
                return Err(crate::system::only_on_linux("an ifunc"));
            }
            Ok(Program { image, main, arguments })
        }

        /// Runs the constructors, `main`, the destructors and `exit`.
        pub fn run(self) -> ! {
            type Main = unsafe extern "C-unwind" fn(c_int, Strings, Strings) -> c_int;
            let count = self.arguments.0.len() as c_int - 1;
            let args = self.arguments.0.as_mut_ptr();
            // SAFETY: The caller of `new` has vouched for the program.
            unsafe {
                self.image.inner.run_constructors(count, args);
                let status = std::mem::transmute::<usize, Main>(self.main)(count, args, environment());
                self.image.inner.run_destructors();
                libc::exit(status)
            }
        }
    }

    /// An empty list, which is what a constructor or `main` gets as its third argument.
    pub(crate) fn environment() -> Strings {
        static mut EMPTY: *mut c_char = std::ptr::null_mut();
        &raw mut EMPTY
    }
}

pub mod shared_objects {
    /// A library's thread-local variable is never found, since no code here can use one.
    pub(crate) fn thread_local_at(_address: usize) -> Option<(usize, usize)> {
        None
    }
}

pub mod thread_locals {
    use std::sync::Arc;

    use crate::LinkError;
    use crate::placement::ThreadBlock;
    use crate::system::Key;

    pub(crate) enum Storage {}

    impl Storage {
        pub fn block(_: &ThreadBlock, _base: usize) -> Result<Arc<Storage>, LinkError> {
            Err(crate::system::only_on_linux("a thread-local variable"))
        }

        pub fn library(_module: usize) -> Arc<Storage> {
            unreachable!("no library's variable is found")
        }

        pub fn key(&self, _offset: usize) -> Key {
            match *self {}
        }
    }

    pub(crate) fn finder() -> Result<usize, LinkError> {
        Err(crate::system::only_on_linux("a thread-local variable"))
    }
}
