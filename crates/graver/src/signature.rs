//! What a function takes and gives, and how.

use graver_ir::{self as ir, CallConv, ParamAttrs, ParamFlags};

use crate::c_abi::CFunction;
use crate::types::alignment;
use crate::{CType, Type, mirror};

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
    /// If there is one, it stands for `inner`, once the target is known.
    c: Option<CFunction>,
    /// The first misuse, which is reported when the signature is used.
    mistake: Option<String>,
}

impl Signature {
    /// With the C convention. Several results are returned as the fields of a struct are in LLVM IR, which is not how C
    /// returns a struct: see [`Signature::c`].
    pub fn new(params: &[Type], results: &[Type]) -> Signature {
        let params = params.iter().map(|ty| ty.0.into()).collect();
        let inner = ir::Signature { params, results: results.iter().map(|ty| ty.0).collect(), ..Default::default() };
        let mistake = (results.len() > ir::Function::MAX_RESULTS).then(|| "a function has at most 256 results".into());
        Signature { inner, c: None, mistake }
    }

    /// That of a C function. [`Builder::param`](crate::Builder::param), [`ret`](crate::Builder::ret) and
    /// [`call`](crate::Builder::call) then take and give C's values, and pass them as the target's C compiler does.
    pub fn c(params: &[CType], result: Option<CType>) -> Signature {
        let c = CFunction { params: params.into(), result, is_variadic: false };
        Signature { inner: ir::Signature::default(), c: Some(c), mistake: None }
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
        match &mut self.c {
            Some(c) => c.is_variadic = true,
            None => self.inner.is_variadic = true,
        }
        self
    }

    /// Says more about the parameter `index`.
    #[must_use]
    pub fn param(mut self, index: usize, passing: Passing) -> Signature {
        let outcome = match self.inner.params.get_mut(index) {
            _ if self.c.is_some() => Err(C_IS_FINAL.into()),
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
            _ if self.c.is_some() => Err(C_IS_FINAL.into()),
            (_, Passing::ByValue { .. } | Passing::StructReturn { .. }) => {
                Err(format!("{passing:?} is for parameters"))
            }
            (&[ty], _) => add_passing(&mut self.inner.result_attrs, ty, passing),
            _ => Err("the signature must have exactly one result".into()),
        };
        self.mistake = self.mistake.or(outcome.err());
        self
    }

    pub(crate) fn checked(&self) -> Result<Checked<'_>, String> {
        match (&self.mistake, &self.c) {
            (Some(mistake), _) => Err(mistake.clone()),
            (None, Some(_)) if self.inner.conv != CallConv::C => Err(C_IS_FINAL.into()),
            (None, Some(c)) => Ok(Checked::C(c)),
            (None, None) => Ok(Checked::Plain(&self.inner)),
        }
    }

    /// For where a C signature makes no sense.
    pub(crate) fn plain(&self) -> Result<&ir::Signature, String> {
        match self.checked()? {
            Checked::Plain(signature) => Ok(signature),
            Checked::C(_) => Err("this can't have a C signature".into()),
        }
    }
}

const C_IS_FINAL: &str = "a C signature says by itself how its values are passed";

pub(crate) enum Checked<'s> {
    Plain(&'s ir::Signature),
    C(&'s CFunction),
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
