//! What the commands do differently on Unix and on Windows.

use std::path::PathBuf;

pub use this::*;

/// A path as another program has written it.
pub fn path(bytes: &[u8]) -> PathBuf {
    os_string(bytes).into()
}

#[cfg(unix)]
mod this {
    use std::ffi::OsString;
    use std::io;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    /// A name as another program has written it.
    pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
        OsString::from_vec(bytes.into())
    }

    /// Lets a command take over this process. It returns only if that can't be started.
    pub fn hand_over(command: &mut Command) -> io::Error {
        command.exec()
    }

    /// While this lives, an interrupt waits and a limit on file size is an error, so that no draft is left behind.
    pub struct DeferredSignals {
        mask: libc::sigset_t,
        on_size_limit: libc::sighandler_t,
    }

    #[expect(unsafe_code)]
    impl DeferredSignals {
        pub fn new() -> DeferredSignals {
            // SAFETY: Zeros are an empty set, and all pointers are to locals.
            unsafe {
                let (mut deferred, mut mask) = std::mem::zeroed();
                for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                    libc::sigaddset(&mut deferred, signal);
                }
                libc::pthread_sigmask(libc::SIG_BLOCK, &deferred, &mut mask);
                DeferredSignals { mask, on_size_limit: libc::signal(libc::SIGXFSZ, libc::SIG_IGN) }
            }
        }
    }

    #[expect(unsafe_code)]
    impl Drop for DeferredSignals {
        fn drop(&mut self) {
            // SAFETY: Both are what the system gave `new`.
            unsafe {
                libc::signal(libc::SIGXFSZ, self.on_size_limit);
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut());
            }
        }
    }
}

#[cfg(windows)]
mod this {
    use std::ffi::OsString;
    use std::io;
    use std::process::Command;

    /// LLVM's tools write UTF-8.
    pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
        String::from_utf8_lossy(&bytes.into()).into_owned().into()
    }

    pub fn hand_over(command: &mut Command) -> io::Error {
        match command.status() {
            Ok(status) => std::process::exit(status.code().expect("every process on Windows ends with a code")),
            Err(cause) => cause,
        }
    }

    /// There are no such signals.
    pub struct DeferredSignals {}

    impl DeferredSignals {
        pub fn new() -> DeferredSignals {
            DeferredSignals {}
        }
    }
}
