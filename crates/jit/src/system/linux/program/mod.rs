//! Hands the process over to a program in memory, which finds it as an executable would.
//!
//! Rust's runtime and the compiler both leave traces: signal handlers, an alternate stack, open descriptors, raised
//! floating-point exceptions, and frames that catch. [`InitialState`] is recorded before either runs, and restored for
//! the program.

mod interposition;

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use graver_ir::Module;

use super::nonshared;
use crate::image::Strings;
use crate::{Image, LinkError, Loaded};

/// Those whose actions Rust's runtime changes.
const SIGNALS: [c_int; 3] = [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS];

/// Room for any `fenv_t`.
#[derive(Default)]
#[repr(C)]
struct FloatEnvironment([u64; 8]);

unsafe extern "C" {
    static mut environ: Strings;
    static mut program_invocation_name: *const c_char;
    static mut program_invocation_short_name: *const c_char;
    fn fegetenv(environment: &mut FloatEnvironment) -> c_int;
    fn fesetenv(environment: &FloatEnvironment) -> c_int;
}

unsafe extern "C-unwind" {
    fn exit(status: c_int) -> !;
}

pub(crate) fn environment() -> Strings {
    // SAFETY: Whoever changes the environment vouches that no other thread reads it.
    unsafe { environ }
}

impl FloatEnvironment {
    fn current() -> FloatEnvironment {
        let mut environment = FloatEnvironment::default();
        // SAFETY: There is room.
        unsafe { fegetenv(&mut environment) };
        environment
    }
}

/// The process as it was before Rust's `main`.
pub struct InitialState {
    arg_count: usize,
    args: Strings,
    actions: [libc::sigaction; SIGNALS.len()],
    signal_stack: libc::stack_t,
    /// For each standard stream.
    is_closed: [bool; 3],
    floats: FloatEnvironment,
}

// SAFETY: The pointers are the process's, and only unsafe functions follow them.
unsafe impl Send for InitialState {}
// SAFETY: Likewise.
unsafe impl Sync for InitialState {}

static INITIAL_STATE: OnceLock<InitialState> = OnceLock::new();

impl InitialState {
    /// # Safety
    ///
    /// Only the C library may call this, as a constructor of the executable.
    pub unsafe extern "C" fn record(arg_count: c_int, args: Strings) {
        // SAFETY: These calls only ask, and all zeros are valid for what they fill in.
        let state = unsafe {
            let mut actions: [libc::sigaction; SIGNALS.len()] = std::mem::zeroed();
            for (signal, action) in SIGNALS.into_iter().zip(&mut actions) {
                libc::sigaction(signal, null(), action);
            }
            let mut signal_stack = std::mem::zeroed();
            libc::sigaltstack(null(), &raw mut signal_stack);
            let is_closed = [0, 1, 2].map(|descriptor| libc::fcntl(descriptor, libc::F_GETFD) < 0);
            let floats = FloatEnvironment::current();
            InitialState { arg_count: arg_count as usize, args, actions, signal_stack, is_closed, floats }
        };
        INITIAL_STATE.get_or_init(|| state);
    }

    /// What [`InitialState::record`] has found, if it has run.
    pub fn recorded() -> Option<&'static InitialState> {
        INITIAL_STATE.get()
    }

    /// Restores the state, and makes the process's last `count` arguments those of a program called `name`. Call it
    /// before the program's libraries are loaded, since their constructors may look at the state or change it.
    ///
    /// # Safety
    ///
    /// Only the main thread is running. It makes no more use of its arguments, or of a stream that was closed.
    pub unsafe fn restore(&self, name: &'static CStr, count: usize) -> MainArguments {
        assert!(count < self.arg_count, "the process has no such arguments");
        let short_name = name.to_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        // SAFETY: All of it was valid for this thread before, and the caller vouches that nothing needs the changes.
        unsafe {
            for (signal, action) in SIGNALS.into_iter().zip(&self.actions) {
                libc::sigaction(signal, action, null_mut());
            }
            libc::sigaltstack(&raw const self.signal_stack, null_mut());
            for (descriptor, is_closed) in (0..).zip(self.is_closed) {
                if is_closed {
                    libc::close(descriptor);
                }
            }
            fesetenv(&self.floats);
            program_invocation_name = name.as_ptr();
            program_invocation_short_name = name.as_ptr().add(short_name);
            // The kernel's own list is used, because the environment and the auxiliary vector follow it.
            let args = self.args.add(self.arg_count - count - 1);
            args.write(name.as_ptr().cast_mut());
            MainArguments { count: count as c_int + 1, args }
        }
    }
}

/// What `main` gets.
pub struct MainArguments {
    count: c_int,
    args: Strings,
}

/// A whole program that is ready to start.
pub struct Program {
    image: &'static Image,
    main: usize,
    arguments: MainArguments,
    floats: FloatEnvironment,
}

impl Program {
    /// Binds the libraries to the definitions of `module`, which `image` was made from. The image is never freed.
    ///
    /// # Safety
    ///
    /// `main` is the address of the program's `main`, and the program must be safe to run from now on. The running
    /// thread makes no more use of its thread-local variables.
    pub unsafe fn new(
        image: Loaded<Image>,
        module: &Module,
        main: usize,
        arguments: MainArguments,
    ) -> Result<Program, LinkError> {
        let loaded: &'static Loaded<Image> = Box::leak(Box::new(image));
        let floats = FloatEnvironment::current();
        // SAFETY: By this function's contract.
        unsafe {
            resolve_ifuncs(&loaded.inner);
            interposition::interpose(loaded, module)?;
        }
        Ok(Program { image: &loaded.inner, main, arguments, floats })
    }

    /// Runs the constructors, `main` and `exit`.
    pub fn run(self) -> ! {
        // SAFETY: The caller of `new` has vouched for the program.
        unsafe { call_as_outermost(&self, start) }
    }
}

/// # Safety
///
/// The resolvers must be safe to run.
unsafe fn resolve_ifuncs(image: &Image) {
    type IfuncResolver = unsafe extern "C" fn(libc::c_ulong) -> usize;
    for (entry, resolver) in &image.ifuncs {
        // SAFETY: By this function's contract. On AArch64 a resolver expects the processor's capabilities.
        unsafe {
            let resolve = std::mem::transmute::<usize, IfuncResolver>(*resolver);
            let implementation = resolve(libc::getauxval(libc::AT_HWCAP));
            entry.redirect(implementation);
        }
    }
}

/// Looking for symbols leaves an error behind.
fn clear_loader_error() {
    // SAFETY: Nothing holds the message. The first call gives it, and the second frees it.
    unsafe {
        libc::dlerror();
        libc::dlerror();
    }
}

/// It has nothing to drop, so `pthread_exit` may unwind it.
///
/// # Safety
///
/// The program must be safe to run.
unsafe extern "C-unwind" fn start(program: &Program) -> ! {
    type Main = unsafe extern "C-unwind" fn(c_int, Strings, Strings) -> c_int;
    unsafe extern "C-unwind" fn destroy(image: *mut c_void) {
        // SAFETY: It is the image that is given below, and they are part of the program.
        unsafe { (*image.cast::<Image>()).run_destructors() }
    }
    let MainArguments { count, args } = program.arguments;
    clear_loader_error();
    // SAFETY: By this function's contract. The image lives for ever.
    unsafe {
        // Registered first, so that they run after all of the program's exit handlers.
        nonshared::__cxa_atexit(destroy, std::ptr::from_ref(program.image).cast_mut().cast(), null());
        fesetenv(&program.floats);
        *libc::__errno_location() = 0;
        program.image.run_constructors(count, args);
        let main = std::mem::transmute::<usize, Main>(program.main);
        exit(main(count, args, environ))
    }
}

/// Calls `function` from a frame where unwinding ends, as it does in `_start`. So an exception that the program doesn't
/// catch, and `pthread_exit`, never meet a frame of Rust's runtime.
///
/// # Safety
///
/// As for `function`.
#[unsafe(naked)]
unsafe extern "C" fn call_as_outermost(program: &Program, function: unsafe extern "C-unwind" fn(&Program) -> !) -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(".cfi_startproc", ".cfi_undefined rip", "xor ebp, ebp", "push rbp", "call rsi", "ud2", ".cfi_endproc");
    #[cfg(target_arch = "aarch64")]
    naked_asm!(".cfi_startproc", ".cfi_undefined x30", "mov x29, #0", "blr x1", "brk #1", ".cfi_endproc");
}
