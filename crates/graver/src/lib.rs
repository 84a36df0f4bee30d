//! An optimizing compiler back end.
//!
//! Read a [`Module`] from LLVM IR, or make one with a [`Builder`]. A [`Compiler`] turns it into an object file, and a
//! [`Jit`] into code that can be called:
//!
//! ```
//! use graver::{Compiler, Jit, Module, Signature, Type};
//!
//! let mut module = Module::new();
//! let square = module.declare_function("square", &Signature::new(&[Type::I64], &[Type::I64]))?;
//! let mut b = module.define(square);
//! let x = b.param(0);
//! let product = b.mul(x, x);
//! b.ret(&[product]);
//! b.finish()?;
//!
//! let code = Jit::new(Compiler::new()).add(module)?;
//! // SAFETY: The type is that of the function, and `code` outlives the call.
//! let square: extern "C" fn(i64) -> i64 = unsafe { code.function("square")? };
//! assert_eq!(square(12), 144);
//! # Ok::<(), graver::Error>(())
//! ```
//!
//! The IR means what the [LLVM Language Reference](https://llvm.org/docs/LangRef.html) says, poison and undefined
//! behaviour included. Misuse is an [`Error`] that says where. Nothing here exits, except [a lazy function
//! that fails](Jit::on_lazy_error), and no thread is started unless
//! [`Compiler::threads`] asks for it. Only running generated code, loading stored code, and changing what running code
//! relies on, are `unsafe`.

#![warn(missing_docs, unnameable_types, unreachable_pub)]

mod builder;
mod c_abi;
mod compiler;
mod global;
mod jit;
mod lazy;
mod link;
pub mod managed;
mod module;
mod origins;
mod profile;
mod signature;
mod types;

pub use builder::{Access, AtomicOp, Block, Builder, Callee, Flag, FloatCmp, IntCmp, Ordering, Value, Variable};
pub use c_abi::CType;
pub use compiler::{Compiler, OptLevel};
pub use global::Global;
// These four and the types that `managed` re-exports are all that is public of the internal crates.
#[doc(inline)]
pub use graver_driver::{Error, ErrorKind};
#[doc(inline)]
pub use graver_jit::{CodeSymbol, SourceFrame};
pub use jit::{Code, Entry, Jit};
pub use module::{Attribute, Linkage, Module, Symbol, SymbolInfo};
pub use profile::Profile;
pub use signature::{Convention, Passing, Signature};
pub use types::Type;

/// Declares a public enum whose variants stand for values of an internal type.
macro_rules! mirror {
    ($(#[$meta:meta])* $name:ident => $inner:ty { $($doc:literal $variant:ident => $value:expr,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $doc] $variant,)*
        }

        impl $name {
            pub(crate) fn inner(self) -> $inner {
                match self {
                    $($name::$variant => $value,)*
                }
            }
        }
    };
}
use mirror;

/// An error in the call that the user's program is making.
#[track_caller]
fn misuse(message: impl Into<String>) -> Error {
    graver_driver::Failure::new(ErrorKind::Invalid, message).at(std::panic::Location::caller())
}

/// The guide's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
#[doc = include_str!("../../../docs/managed.md")]
struct Guide;
