//! What a function takes and gives, and how.

use graver_ir::{self as ir, CallConv, ParamAttrs, ParamFlags};

use crate::types::alignment;
use crate::{Type, mirror};

mirror! {
    /// Which registers carry arguments, and which survive a call.
    Convention => CallConv {
        "The platform's C convention, which is Rust's `extern \"C\"`." C => CallConv::C,
        "Whatever is quickest, between functions that graver compiled." Fast => CallConv::Fast,
        "For functions that are seldom called. It uses C's registers, unlike LLVM's `coldcc`." Cold => CallConv::C,
        "Allows a tail call between any two signatures." Tail => CallConv::Tail,
        "The callee saves nearly all general registers: for slow paths." PreserveMost => CallConv::PreserveMost,
        "The callee saves nothing: for an interpreter's handlers." PreserveNone => CallConv::PreserveNone,
    }
}

/// How a parameter or a result is passed, or what is promised of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Passing {
    /// A narrow integer, extended with zeros: C's `bool`, `unsigned char` and `unsigned short`.
    ZeroExtended,
    /// A narrow integer, extended with its sign.
    SignExtended,
    /// The pointer stands for a copy of a struct on the stack.
    ByValue {
        /// In bytes.
        size: u32,
        /// In bytes.
        align: u32,
    },
    /// The pointer is where a returned struct goes.
    StructReturn {
        /// In bytes.
        size: u32,
        /// In bytes.
        align: u32,
    },
    /// During the call, memory that is written through this pointer is accessed through no other.
    NoAlias,
    /// The pointer is not null.
    NonNull,
}

/// The types of a function's parameters and results, and how they are passed.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Signature {
    inner: ir::Signature,
    /// The first misuse, which is reported when the signature is used.
    mistake: Option<String>,
}

impl Signature {
    /// With the C convention. Several results are returned as the fields of a struct are in LLVM IR.
    pub fn new(params: &[Type], results: &[Type]) -> Signature {
        let params = params.iter().map(|ty| ty.0.into()).collect();
        let inner = ir::Signature { params, results: results.iter().map(|ty| ty.0).collect(), ..Default::default() };
        let mistake = (results.len() > ir::Function::MAX_RESULTS).then(|| "a function has at most 256 results".into());
        Signature { inner, mistake }
    }

    /// With another convention.
    #[must_use]
    pub fn convention(mut self, convention: Convention) -> Signature {
        self.inner.conv = convention.inner();
        self
    }

    /// With any number of further arguments, as `printf` has.
    #[must_use]
    pub fn variadic(mut self) -> Signature {
        self.inner.is_variadic = true;
        self
    }

    /// Says more about the parameter `index`.
    #[must_use]
    pub fn param(mut self, index: usize, passing: Passing) -> Signature {
        let outcome = match self.inner.params.get_mut(index) {
            Some(param) => add_passing(&mut param.attrs, param.ty, passing),
            None => Err(format!("the signature has no parameter {index}")),
        };
        self.mistake = self.mistake.or(outcome.err());
        self
    }

    /// Says more about the only result.
    #[must_use]
    pub fn result(mut self, passing: Passing) -> Signature {
        let outcome = match (&self.inner.results[..], passing) {
            (_, Passing::ByValue { .. } | Passing::StructReturn { .. }) => {
                Err(format!("{passing:?} is for parameters"))
            }
            (&[ty], _) => add_passing(&mut self.inner.result_attrs, ty, passing),
            _ => Err("the signature must have exactly one result".into()),
        };
        self.mistake = self.mistake.or(outcome.err());
        self
    }

    pub(crate) fn checked(&self) -> Result<&ir::Signature, String> {
        match &self.mistake {
            Some(mistake) => Err(mistake.clone()),
            None => Ok(&self.inner),
        }
    }
}

fn add_passing(attrs: &mut ParamAttrs, ty: ir::Type, passing: Passing) -> Result<(), String> {
    attrs.flags |= match passing {
        Passing::ZeroExtended => ParamFlags::ZERO_EXT,
        Passing::SignExtended => ParamFlags::SIGN_EXT,
        Passing::ByValue { .. } => ParamFlags::BY_VALUE,
        Passing::StructReturn { .. } => ParamFlags::STRUCT_RETURN,
        Passing::NoAlias => ParamFlags::NO_ALIAS,
        Passing::NonNull => ParamFlags::NON_NULL,
    };
    if let Passing::ByValue { size, align } | Passing::StructReturn { size, align } = passing {
        attrs.bytes = size;
        attrs.align = alignment(align.into())?;
    }
    let needs_pointer = matches!(passing, Passing::NoAlias | Passing::NonNull);
    if attrs.flags.suit(ty) && (!needs_pointer || ty == ir::Type::PTR) {
        Ok(())
    } else {
        Err(format!("{passing:?} doesn't suit this `{ty}`"))
    }
}
