//! What sections hold and what symbols stand for, in any object format.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum SectionKind {
    Bytes,
    /// It has a size, and takes no room in a file.
    Zeros,
    /// Records for the linker or the loader.
    Notes,
    /// The addresses of functions that run before `main`.
    Constructors,
    Destructors,
    /// The addresses of functions that run even before the constructors of libraries.
    EarlyConstructors,
    /// The names of libraries that the linker is to add.
    Libraries,
}

bitflags::bitflags! {
    /// What the linker and the loader do with a section.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
    pub struct SectionFlags: u8 {
        /// It is in the program's memory.
        const LOADED = 1 << 0;
        const WRITABLE = 1 << 1;
        const EXECUTABLE = 1 << 2;
        /// Each thread has a copy.
        const THREAD_LOCAL = 1 << 3;
        /// It holds strings that end in a zero, which the linker may merge with equal ones.
        const STRINGS = 1 << 4;
        /// The linker keeps it even if nothing refers to it.
        const RETAINED = 1 << 5;
        /// The linker leaves it out of the program.
        const EXCLUDED = 1 << 6;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SymbolType {
    /// A plain label, or another file's symbol.
    Unknown,
    Function,
    Variable,
    ThreadLocal,
    /// An indirect function (ifunc): its place is that of a resolver, which returns the function to use.
    IndirectFunction,
    /// The start of a section.
    Section,
}
