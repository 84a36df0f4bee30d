//! The metadata that memory operands refer to, and the named lists.
//!
//! A node's number follows from its place in the module's tables.

use std::collections::BTreeSet;

use graver_ir::{
    AliasTag, AliasType, CodeOptions, EntityRef, GuardSource, ManagedSettings, MemOperand, Module, Protections,
    RangeId, ScopeSet, sign_extend,
};

use rustc_hash::FxHashMap;

use super::{ModulePrinter, emit, list, quoted};

#[derive(Default)]
pub(super) struct UsedMetadata {
    tags: BTreeSet<usize>,
    ranges: BTreeSet<usize>,
    /// The node for each set of the scopes of the function at hand.
    scope_lists: FxHashMap<u64, usize>,
    scopes: FxHashMap<u32, usize>,
}

/// The nodes that have no place in a table, and are numbered as they are met: alias scopes and debug information.
pub(super) struct NumberedNodes {
    first: usize,
    contents: Vec<String>,
}

impl NumberedNodes {
    pub fn after_tables(module: &Module) -> NumberedNodes {
        let first = module.alias_tags.types.len() + module.alias_tags.tags.len() + module.ranges.len();
        NumberedNodes { first, contents: Vec::new() }
    }

    fn end(&self) -> usize {
        self.first + self.contents.len()
    }

    pub fn add(&mut self, contents: String) -> usize {
        self.contents.push(contents);
        self.end() - 1
    }

    pub fn reserve(&mut self) -> usize {
        self.add(String::new())
    }

    pub fn set(&mut self, number: usize, contents: String) {
        self.contents[number - self.first] = contents;
    }
}

impl ModulePrinter<'_> {
    fn first_tag(&self) -> usize {
        self.module.alias_tags.types.len()
    }

    fn first_range(&self) -> usize {
        self.first_tag() + self.module.alias_tags.tags.len()
    }

    /// Each function has scopes of its own.
    pub(super) fn forget_scopes(&mut self) {
        self.metadata.scope_lists.clear();
        self.metadata.scopes.clear();
    }

    fn add_scope_node(&mut self, contents: impl FnOnce(usize) -> String) -> usize {
        self.nodes.add(contents(self.nodes.end()))
    }

    /// Each scope is alone in its domain.
    fn scope_node(&mut self, scope: u32) -> usize {
        if let Some(&number) = self.metadata.scopes.get(&scope) {
            return number;
        }
        let domain = self.add_scope_node(|own| format!("distinct !{{!{own}}}"));
        let number = self.add_scope_node(|own| format!("distinct !{{!{own}, !{domain}}}"));
        self.metadata.scopes.insert(scope, number);
        number
    }

    /// The number of the node that lists the scopes with these bits.
    pub(super) fn scope_list(&mut self, bits: u64) -> usize {
        if let Some(&number) = self.metadata.scope_lists.get(&bits) {
            return number;
        }
        let mut nodes = Vec::new();
        for scope in (0..u64::BITS).filter(|scope| bits >> scope & 1 != 0) {
            nodes.push(format!("!{}", self.scope_node(scope)));
        }
        let number = self.add_scope_node(|_| format!("!{{{}}}", list(&nodes)));
        self.metadata.scope_lists.insert(bits, number);
        number
    }

    pub(super) fn write_scopes(&mut self, out: &mut String, set: ScopeSet) {
        for (kind, bits) in [("alias.scope", set.within), ("noalias", set.apart)] {
            if bits != 0 {
                emit!(*out, ", !{kind} !{}", self.scope_list(bits));
            }
        }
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
        if operand.is_bytewise() {
            out.push_str(", !graver.bytewise !{}");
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
            is_used[base.index()] = true;
            is_used[access.index()] = true;
        }
        for (ty, (_, fields)) in tables.types.iter().rev() {
            if is_used[ty.index()] {
                for (_, field) in fields {
                    is_used[field.index()] = true;
                }
            }
        }
        for index in (0..is_used.len()).filter(|&index| is_used[index]) {
            let (name, fields) = &tables.types[AliasType::new(index)];
            emit!(*out, "!{index} = !{{!{}", quoted(name));
            for (offset, ty) in fields {
                emit!(*out, ", !{}, i64 {offset}", ty.index());
            }
            out.push_str("}\n");
        }
        for &index in &self.metadata.tags {
            let (base, access, offset) = tables.tags[AliasTag::new(index)];
            emit!(*out, "!{} = !{{!{}, !{}, i64 {offset}}}\n", self.first_tag() + index, base.index(), access.index());
        }
        for &index in &self.metadata.ranges {
            let range = self.module.ranges[RangeId::new(index)];
            let bits = range.bits();
            let [start, end] = [range.first(), range.end()].map(|bound| sign_extend(bound, bits));
            emit!(*out, "!{} = !{{i{bits} {start}, i{bits} {end}}}\n", self.first_range() + index);
        }
        for (number, contents) in (self.nodes.first..).zip(&self.nodes.contents) {
            emit!(*out, "!{number} = {contents}\n");
        }
        self.write_named_lists(out);
    }

    fn write_named_lists(&self, out: &mut String) {
        let module = self.module;
        let strings = |list: &[Box<[u8]>]| Vec::from_iter(list.iter().map(|text| format!("!{}", quoted(text))));
        let lists: [(&str, Vec<String>); 5] = [
            ("llvm.module.flags", module_flags(module)),
            ("llvm.ident", strings(&module.producers)),
            ("llvm.commandline", strings(&module.command_lines)),
            ("llvm.dependent-libraries", strings(&module.dependent_libraries)),
            ("llvm.linker.options", module.linker_options.iter().map(|group| strings(group).join(", ")).collect()),
        ];
        if let Some(debug) = &self.debug {
            emit!(*out, "!llvm.dbg.cu = !{{{}}}\n", debug.unit_list());
        }
        let mut next = self.nodes.end();
        for (name, nodes) in lists.iter().filter(|(_, nodes)| !nodes.is_empty()) {
            let numbers = next..next + nodes.len();
            next = numbers.end;
            emit!(*out, "!{name} = !{{{}}}\n", list(numbers.clone().map(|number| format!("!{number}"))));
            for (number, node) in numbers.zip(nodes) {
                emit!(*out, "!{number} = !{{{node}}}\n");
            }
        }
    }
}

/// The contents of each flag's tuple.
fn module_flags(module: &Module) -> Vec<String> {
    // How a linker merges two modules' values.
    const SAME: u32 = 1;
    const EITHER: u32 = 2;
    const GREATEST: u32 = 7;
    const LEAST: u32 = 8;
    let number = |merging: u32, key: &str, value: i64| format!("i32 {merging}, !\"{key}\", i32 {value}");
    let text = |key: &str, value: &str| format!("i32 {SAME}, !\"{key}\", !{}", quoted(value.as_bytes()));

    // The IR has no spelling for TLS descriptors.
    let CodeOptions { stack_guard, protections, runtime_uses_got, needs_executable_stack, uses_tls_descriptors: _ } =
        &module.options;
    let mut flags = Vec::new();
    if let Some(debug) = &module.debug {
        flags
            .extend([number(GREATEST, "Dwarf Version", debug.version.into()), number(EITHER, "Debug Info Version", 3)]);
    }
    if module.is_executable {
        flags.extend([number(LEAST, "PIC Level", 2), number(GREATEST, "PIE Level", 2)]);
    }
    if *runtime_uses_got {
        flags.push(number(GREATEST, "RtLibUseGOT", 1));
    }
    if *needs_executable_stack {
        flags.push(number(GREATEST, "executable-stack", 1));
    }
    let is_x86_64 = module.is_for_x86_64();
    for (protection, on_x86_64, on_aarch64) in [
        (Protections::BRANCH_TARGETS, "cf-protection-branch", "branch-target-enforcement"),
        (Protections::SHADOW_STACK, "cf-protection-return", "guarded-control-stack"),
        (Protections::SIGNED_RETURNS, "sign-return-address", "sign-return-address"),
    ] {
        if protections.contains(protection) {
            // On AArch64, 2 leaves it to each function's attributes.
            flags.push(if is_x86_64 { number(LEAST, on_x86_64, 1) } else { number(LEAST, on_aarch64, 2) });
        }
    }
    match stack_guard.source {
        GuardSource::Platform => {}
        GuardSource::Global => flags.push(text("stack-protector-guard", "global")),
        GuardSource::Segment => flags.push(text("stack-protector-guard", "tls")),
        GuardSource::SystemRegister => flags.push(text("stack-protector-guard", "sysreg")),
    }
    flags.extend(stack_guard.register.as_deref().map(|name| text("stack-protector-guard-reg", name)));
    flags.extend(stack_guard.offset.map(|offset| number(SAME, "stack-protector-guard-offset", offset.into())));
    if module.managed.guard_bytes != ManagedSettings::default().guard_bytes {
        flags.push(number(SAME, "graver.guard-bytes", module.managed.guard_bytes.into()));
    }
    if module.managed.fails_guards {
        flags.push(number(SAME, "graver.fail-guards", 1));
    }
    flags
}
