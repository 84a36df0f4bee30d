//! `!alias.scope`, `!noalias` and `llvm.experimental.noalias.scope.decl`.
//!
//! The graph has no domains. An access in several scopes of one domain is apart only from those that name them all,
//! so it is taken to be in none of them. With that, each scope stands alone.

use graver_ir::{Function, NodeData, Value};

use super::metadata::{MetadataHint, NodeId};
use super::{Annotation, BodyImporter};

/// An element of a list of scopes.
#[derive(Clone, Copy)]
pub(super) struct ListedScope {
    pub scope: NodeId,
    pub domain: NodeId,
}

impl<'a> BodyImporter<'a> {
    fn listed_scopes(&self, hint: MetadataHint) -> Option<&'a [ListedScope]> {
        let MetadataHint::AliasScopes(span) = hint else { return None };
        Some(span.of(&self.declarations.lists.scopes))
    }

    /// The function's number for a scope, unless it has run out of them.
    fn scope_number(&mut self, scope: NodeId) -> Option<usize> {
        if let Some(number) = self.buffers.scopes.iter().position(|&known| known == scope) {
            return Some(number);
        }
        let number = self.f.add_scope()?;
        self.buffers.scopes.push(scope);
        Some(number)
    }

    pub(super) fn add_scopes(&mut self, node: Value, kind: Annotation, hint: MetadataHint) {
        if !self.f.can_have_scopes(node) {
            return;
        }
        let Some(list) = self.listed_scopes(hint).filter(|list| list.len() <= 4 * Function::MAX_SCOPES) else { return };
        let mut set = self.f.scopes(node);
        for listed in list {
            let Some(number) = self.scope_number(listed.scope) else { continue };
            if kind == Annotation::NoAlias {
                set.apart |= 1 << number;
            } else if list.iter().all(|other| other.domain != listed.domain || other.scope == listed.scope) {
                set.within |= 1 << number;
            }
        }
        set.apart &= !set.within;
        self.f.set_scopes(node, set);
    }

    /// A call of `llvm.experimental.noalias.scope.decl` with this argument.
    pub fn start_scopes(&mut self, hint: MetadataHint) {
        let Some(list) = self.listed_scopes(hint) else {
            self.has_unknown_scope_start = true;
            return;
        };
        for listed in list {
            if let Some(number) = self.scope_number(listed.scope) {
                self.build().node(NodeData::scope_start(number), &[]);
            }
        }
    }
}
