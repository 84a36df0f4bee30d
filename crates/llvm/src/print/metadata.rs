//! The metadata that memory operands refer to. A node's number follows from its place in the module's tables.

use std::collections::BTreeSet;

use graver_ir::{AliasTag, AliasType, EntityRef, ManagedSettings, MemOperand, RangeId, ValueRange, sign_extend};

use super::{Context, emit, list, quoted};

#[derive(Default)]
pub(super) struct UsedMetadata {
    tags: BTreeSet<usize>,
    ranges: BTreeSet<usize>,
}

impl Context<'_> {
    fn first_tag(&self) -> usize {
        self.module.alias_tags.types.len()
    }

    fn first_range(&self) -> usize {
        self.first_tag() + self.module.alias_tags.tags.len()
    }

    pub(super) fn write_attachments(&mut self, out: &mut String, operand: MemOperand) {
        if let Some(tag) = operand.alias_tag() {
            self.metadata.tags.insert(tag.index());
            emit!(*out, ", !tbaa !{}", self.first_tag() + tag.index());
        }
        if let Some(range) = operand.range() {
            self.metadata.ranges.insert(range.index());
            emit!(*out, ", !range !{}", self.first_range() + range.index());
        }
        if operand.is_nonnull() {
            out.push_str(", !nonnull !{}");
        }
        if operand.is_invariant() {
            out.push_str(", !invariant.load !{}");
        }
    }

    pub(super) fn write_metadata(&self, out: &mut String) {
        let tables = &*self.module.alias_tags;
        let mut is_used = vec![false; tables.types.len()];
        for &index in &self.metadata.tags {
            let (base, access, _) = tables.tags[AliasTag::new(index)];
            (is_used[base.index()], is_used[access.index()]) = (true, true);
        }
        for (ty, (_, fields)) in tables.types.iter().rev() {
            if is_used[ty.index()] {
                fields.iter().for_each(|field| is_used[field.1.index()] = true);
            }
        }
        for index in (0..is_used.len()).filter(|&index| is_used[index]) {
            let (name, fields) = &tables.types[AliasType::new(index)];
            emit!(*out, "!{index} = !{{!{}", quoted(name));
            fields.iter().for_each(|(offset, ty)| emit!(*out, ", !{}, i64 {offset}", ty.index()));
            out.push_str("}\n");
        }
        for &index in &self.metadata.tags {
            let (base, access, offset) = tables.tags[AliasTag::new(index)];
            emit!(*out, "!{} = !{{!{}, !{}, i64 {offset}}}\n", self.first_tag() + index, base.index(), access.index());
        }
        for &index in &self.metadata.ranges {
            let ValueRange { bits, start, end } = self.module.ranges[RangeId::new(index)];
            let [start, end] = [start, end].map(|bound| sign_extend(bound, bits));
            emit!(*out, "!{} = !{{i{bits} {start}, i{bits} {end}}}\n", self.first_range() + index);
        }
        self.write_module_flags(out);
    }

    fn write_module_flags(&self, out: &mut String) {
        let (is_executable, managed) = (self.module.is_executable, self.module.managed);
        let flags = [
            is_executable.then_some((8, "PIC Level", 2)),
            is_executable.then_some((7, "PIE Level", 2)),
            (managed.guard_bytes != ManagedSettings::default().guard_bytes).then_some((
                1,
                "graver.guard-bytes",
                managed.guard_bytes,
            )),
            managed.fails_guards.then_some((1, "graver.fail-guards", 1)),
        ];
        let numbered = (self.first_range() + self.module.ranges.len()..).zip(flags.into_iter().flatten());
        if flags.iter().any(Option::is_some) {
            emit!(*out, "!llvm.module.flags = !{{{}}}\n", list(numbered.clone().map(|flag| format!("!{}", flag.0))));
        }
        for (number, (merging, key, value)) in numbered {
            emit!(*out, "!{number} = !{{i32 {merging}, !\"{key}\", i32 {value}}}\n");
        }
    }
}
