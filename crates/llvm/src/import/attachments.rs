//! How each kind of metadata that is attached to an instruction or a global is treated.

use graver_ir::Loc;

use super::Treatment::{self, Honoured, Refused};
use super::{Result, hint, shown};

/// The kinds of attachment that graver uses.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Annotation {
    AliasTag,
    AliasScope,
    NoAlias,
    Range,
    Profile,
    NonNull,
    Invariant,
    Place,
    Implicit,
    Bytewise,
    OutsideFrame,
    Loop,
    AccessGroup,
}

#[inline]
fn attachment(kind: &[u8]) -> Option<Treatment<Annotation>> {
    const ONLY_PERMITS: &str = "it only permits optimizations";
    const STEERS_HEURISTICS: &str = "it only steers heuristics";
    Some(match kind {
        b"tbaa" => Honoured(Annotation::AliasTag),
        b"alias.scope" => Honoured(Annotation::AliasScope),
        b"noalias" => Honoured(Annotation::NoAlias),
        b"dbg" => Honoured(Annotation::Place),
        b"range" => Honoured(Annotation::Range),
        b"prof" => Honoured(Annotation::Profile),
        b"nonnull" => Honoured(Annotation::NonNull),
        b"invariant.load" => Honoured(Annotation::Invariant),
        b"make.implicit" => Honoured(Annotation::Implicit),
        b"graver.bytewise" => Honoured(Annotation::Bytewise),
        b"coro.outside.frame" => Honoured(Annotation::OutsideFrame),
        b"llvm.loop" => Honoured(Annotation::Loop),
        b"llvm.access.group" => Honoured(Annotation::AccessGroup),

        b"noundef" | b"align" | b"dereferenceable" | b"dereferenceable_or_null" | b"nofree" | b"captures" => {
            hint(ONLY_PERMITS)
        }
        b"tbaa.struct" | b"noalias.addrspace" | b"invariant.group" => hint(ONLY_PERMITS),
        b"fpmath" | b"mmra" | b"callees" | b"callback" | b"type" | b"vcall_visibility" => hint(ONLY_PERMITS),
        b"llvm.mem.parallel_loop_access" => hint(ONLY_PERMITS),
        b"nontemporal" | b"unpredictable" | b"irr_loop" | b"section_prefix" => hint(STEERS_HEURISTICS),
        b"memprof" | b"callsite" => hint(STEERS_HEURISTICS),
        b"srcloc" | b"annotation" | b"DIAssignID" | b"heapallocsite" => hint("it only adds detail to reports"),
        b"nosanitize" | b"alloc_token" | b"callee_type" => hint("it steers instrumentation, of which graver adds none"),
        b"stack-protector" => hint("protecting one more variable does no harm"),
        b"llvm.preserve.access.index" | b"implicit.ref" => hint("LLVM acts on it only for other targets"),

        b"absolute_symbol" | b"associated" | b"exclude" | b"func_sanitize" | b"kcfi_type" | b"pcsections" => Refused,
        _ => return None,
    })
}

impl Annotation {
    /// What a kind of attachment that is in use means to graver, if anything.
    #[inline]
    pub fn named(kind: &[u8], loc: Loc) -> Result<Option<Annotation>> {
        match attachment(kind) {
            Some(Honoured(annotation)) => Ok(Some(annotation)),
            Some(Treatment::Hint) | None => Ok(None),
            Some(Refused) => Err(super::refusal(loc, "the metadata", &format!("!{}", shown(kind)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::treatment::llvm_header;

    #[test]
    fn every_kind_of_metadata_in_llvm_is_classified() {
        let header = llvm_header("IR/FixedMetadataKinds.def");
        let rows = header.split("\nLLVM_FIXED_MD_KIND(").skip(1);
        let kinds: Vec<&str> = rows.map(|row| row.split('"').nth(1).unwrap()).collect();
        assert!(kinds.len() > 40);
        for kind in kinds {
            assert!(attachment(kind.as_bytes()).is_some(), "`!{kind}` is not classified");
        }
    }
}
