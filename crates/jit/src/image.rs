//! A linked object, and all that must be undone when it is dropped.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Once};

use crate::exports::Owner;
use crate::pages::SealedPages;
use crate::symbol_map::MapRegistration;
use crate::system::debugger::GdbRegistration;
use crate::system::nonshared::{self, Handle};
use crate::system::program::environment;
use crate::system::thread_locals::Storage;
use crate::system::unwinder::UnwindTable;
use crate::{CodeSymbol, Entry, LazyModule, managed};

/// The fields are dropped in order, so all that refers to the pages is declared before them.
pub struct Image {
    /// What `__dso_handle` stands for, if the code uses it.
    pub(crate) exit_handle: Option<usize>,
    pub(crate) handle: Handle,
    /// In the order in which they run.
    pub(crate) constructors: Vec<usize>,
    pub(crate) destructors: Vec<usize>,
    pub(crate) constructed: Once,
    /// Each ifunc's entry and resolver.
    pub(crate) ifuncs: Vec<(Arc<Entry>, usize)>,
    /// If this is the head of a lazy module, the rest of that.
    pub(crate) lazy: Option<Arc<LazyModule>>,
    pub(crate) symbols: MapRegistration,
    pub(crate) _unwind_table: Option<UnwindTable>,
    pub(crate) _debugger: Option<GdbRegistration>,
    pub(crate) _storages: Vec<Arc<Storage>>,
    pub(crate) managed: managed::Registration,
    pub(crate) pages: SealedPages,
    /// The images, entries and runtime calls that this one refers to.
    pub(crate) dependencies: Vec<Owner>,
}

/// A list of strings that ends with null.
pub(crate) type Strings = *mut *mut c_char;

impl Image {
    pub fn managed_counts(&self) -> managed::Counts {
        self.managed.counts
    }

    pub fn lazy(&self) -> Option<&LazyModule> {
        self.lazy.as_deref()
    }

    /// The functions and variables, by rising address.
    pub fn listing(&self) -> Vec<CodeSymbol> {
        let mut listing: Vec<CodeSymbol> = self.symbols.map.listing().collect();
        if let Some(lazy) = &self.lazy {
            for part in lazy.images() {
                listing.extend(part.symbols.map.listing());
            }
            listing.sort_by_key(|symbol| symbol.address);
        }
        listing
    }

    /// The words of these variables, once for each piece of the module that has them all.
    pub fn read_variables<const N: usize>(&self, names: [&str; N]) -> Vec<[Vec<u64>; N]> {
        let parts = self.lazy.iter().flat_map(|lazy| lazy.images());
        self.read_own_variables(names).into_iter().chain(parts.filter_map(|it| it.read_own_variables(names))).collect()
    }

    fn read_own_variables<const N: usize>(&self, names: [&str; N]) -> Option<[Vec<u64>; N]> {
        let read = |name: &str| {
            let variable = self.symbols.map.named(name.as_bytes())?;
            self.pages.read_words(variable.address, variable.size / 8)
        };
        names.into_iter().map(read).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// Runs the constructors, once, without arguments. The destructors then run when the image is dropped.
    ///
    /// # Safety
    ///
    /// Both must be safe to run.
    pub unsafe fn construct(&self) {
        // A constructor may keep the list.
        static mut NO_ARGS: *mut c_char = std::ptr::null_mut();
        // SAFETY: By this function's contract.
        self.constructed.call_once(|| unsafe { self.run_constructors(0, &raw mut NO_ARGS) });
    }

    /// # Safety
    ///
    /// They must be safe to run, with these arguments.
    pub(crate) unsafe fn run_constructors(&self, count: c_int, args: Strings) {
        type Constructor = unsafe extern "C-unwind" fn(c_int, Strings, Strings);
        for &address in &self.constructors {
            // SAFETY: By this function's contract.
            unsafe { std::mem::transmute::<usize, Constructor>(address)(count, args, environment()) };
        }
    }

    /// # Safety
    ///
    /// They must be safe to run.
    pub(crate) unsafe fn run_destructors(&self) {
        for &address in &self.destructors {
            // SAFETY: By this function's contract.
            unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn()>(address)() };
        }
    }

    fn run_exit_handlers(&self) {
        if let Some(handle) = self.exit_handle {
            // SAFETY: They were registered by code that its caller vouched for.
            unsafe { nonshared::run_exit_handlers(handle) };
        }
    }

    /// Runs what is due at the end, once, and gives up all that the image has kept alive.
    fn finalize(&mut self, released: &mut Vec<Owner>) {
        self.run_exit_handlers();
        if self.constructed.is_completed() {
            // SAFETY: The caller of `construct` vouched for them.
            unsafe { self.run_destructors() };
            // A destructor may have registered more.
            self.run_exit_handlers();
        }
        self.exit_handle = None;
        self.constructed = Once::new();
        released.append(&mut self.dependencies);
        released.extend(self.lazy.take().and_then(Arc::into_inner).into_iter().flat_map(LazyModule::into_owners));
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let mut released = Vec::new();
        self.finalize(&mut released);
        // A chain of images, each of which alone holds the one before, may be too long for recursion.
        while let Some(owner) = released.pop() {
            if let Owner::Image(image) = owner
                && let Some(mut image) = Arc::into_inner(image)
            {
                image.finalize(&mut released);
            }
        }
    }
}
