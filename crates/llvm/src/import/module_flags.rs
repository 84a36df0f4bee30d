//! Module flags and named metadata: how each is treated, and what it sets.

use graver_ir::{Diagnostic, FnAttrs, GuardSource, Loc, Module, Protections};

use super::Treatment::{self, Honoured, Refused};
use super::{Item, Metadata, NodeId, Result, hint, shown};

/// What a module says of all its functions, and of its debug information.
#[derive(Clone, Copy, Default)]
pub struct ModuleDefaults {
    /// For each definition that doesn't override them.
    pub attrs: FnAttrs,
    pub dwarf_version: u64,
}

#[derive(Clone, Copy)]
enum FlagValue<'a> {
    Number(u64),
    Text(&'a [u8]),
    Node(NodeId),
    Other,
}

#[derive(Clone, Copy)]
enum Flag<'a> {
    /// The value asks for what graver does anyway.
    AsUsual,
    Executable(bool),
    DwarfVersion(u64),
    RuntimeUsesGot,
    ExecutableStack,
    Protection(Protections, FnAttrs),
    GuardSource(GuardSource),
    GuardRegister(&'a [u8]),
    GuardOffset(i32),
    ManagedGuardBytes(u64),
    FailGuards(bool),
    ProfileSummary(NodeId),
}

fn module_flag<'a>(key: &[u8], value: FlagValue<'a>) -> Option<Treatment<Flag<'a>>> {
    use FlagValue::{Number, Text};
    const TINY_OR_SMALL: std::ops::RangeInclusive<u64> = 0..=1;
    let refused_unless = |is_usual: bool| if is_usual { Honoured(Flag::AsUsual) } else { Refused };
    let is_off = matches!(value, Number(0));
    // On AArch64, 1 is a default for every function, and 2 says that each function has its own attribute.
    let protection = |note, attrs| match value {
        Number(0) => Honoured(Flag::AsUsual),
        Number(1) => Honoured(Flag::Protection(note, attrs)),
        Number(2) => Honoured(Flag::Protection(note, FnAttrs::empty())),
        _ => Refused,
    };
    Some(match (key, value) {
        (b"PIE Level", Number(level)) => Honoured(Flag::Executable(level != 0)),
        (b"Dwarf Version", Number(version)) => Honoured(Flag::DwarfVersion(version)),
        (b"RtLibUseGOT", _) => Honoured(if is_off { Flag::AsUsual } else { Flag::RuntimeUsesGot }),
        (b"executable-stack", _) => Honoured(if is_off { Flag::AsUsual } else { Flag::ExecutableStack }),
        (b"graver.guard-bytes", Number(bytes)) => Honoured(Flag::ManagedGuardBytes(bytes)),
        (b"graver.fail-guards", Number(number)) => Honoured(Flag::FailGuards(number != 0)),
        (b"PIE Level" | b"Dwarf Version" | b"graver.guard-bytes" | b"graver.fail-guards", _) => Refused,

        (b"cf-protection-branch" | b"branch-target-enforcement", _) => {
            protection(Protections::BRANCH_TARGETS, FnAttrs::MARK_BRANCH_TARGETS)
        }
        (b"cf-protection-return" | b"guarded-control-stack", _) => {
            protection(Protections::SHADOW_STACK, FnAttrs::empty())
        }
        (b"sign-return-address", _) => protection(Protections::SIGNED_RETURNS, FnAttrs::SIGN_RETURN),
        (b"sign-return-address-all", _) => protection(Protections::empty(), FnAttrs::SIGN_LEAF_RETURN),
        (b"sign-return-address-with-bkey", _) => protection(Protections::empty(), FnAttrs::SIGN_WITH_KEY_B),

        (b"stack-protector-guard", Text(b"global")) => Honoured(Flag::GuardSource(GuardSource::Global)),
        (b"stack-protector-guard", Text(b"tls")) => Honoured(Flag::GuardSource(GuardSource::Segment)),
        (b"stack-protector-guard", Text(b"sysreg")) => Honoured(Flag::GuardSource(GuardSource::SystemRegister)),
        (b"stack-protector-guard-reg", Text(name)) => Honoured(Flag::GuardRegister(name)),
        (b"stack-protector-guard-offset", Number(offset)) => Honoured(Flag::GuardOffset(offset as i32)),
        _ if key.starts_with(b"stack-protector-guard") => Refused,

        (b"PIC Level" | b"direct-access-external-data", _) => hint("code is always position-independent"),
        (b"frame-pointer" | b"uwtable" | b"probe-stack" | b"stack-probe-size" | b"sign-return-address-key", _) => {
            hint("it is for functions that a pass makes up, and graver makes none")
        }
        (b"Debug Info Version" | b"debug-info-assignment-tracking", _) => hint("each record shows its own form"),
        (b"wchar_size", _) => hint("no function of wide characters is folded"),
        (b"MaxTLSAlign" | b"SkipRaxSetup" | b"openmp" | b"Virtual Function Elim", _) => {
            hint("it only permits optimizations")
        }
        (b"ProfileSummary", FlagValue::Node(summary)) => Honoured(Flag::ProfileSummary(summary)),
        (b"ProfileSummary" | b"CSProfileSummary" | b"CG Profile", _) => hint("it only steers heuristics"),
        (b"ThinLTO" | b"UnifiedLTO" | b"EnableSplitLTOUnit" | b"Unique Source File Identifier", _) => {
            hint("it is for link-time optimization")
        }
        (b"Large Data Threshold" | b"indirect_branch_cs_prefix" | b"kcfi-arity" | b"kcfi-hash" | b"kcfi-offset", _)
        | (b"CFI Canonical Jump Tables" | b"cfi-normalize-integers" | b"EnableValueProfiling", _) => {
            hint("it refines something that is refused")
        }
        (b"CodeView" | b"CodeViewGHash", _) => hint("debug information is always DWARF"),
        (b"cfguard" | b"ehcontguard" | b"eh-asynch" | b"ms-kernel" | b"import-call-optimization", _)
        | (b"winx64-eh-unwindv2", _) => refused_unless(is_off),
        (b"SDK Version", _) => hint("the linker is told the version too"),
        (b"RegCallv4" | b"NumRegisterParameters" | b"min_enum_size", _) => {
            hint("LLVM acts on it only for other targets")
        }

        (b"Code Model", _) => refused_unless(matches!(value, Number(model) if TINY_OR_SMALL.contains(&model))),
        (b"override-stack-alignment", _) => refused_unless(matches!(value, Number(0 | 16))),
        (b"target-abi", _) => refused_unless(matches!(value, Text(b"" | b"aapcs" | b"darwinpcs" | b"sysv"))),
        (b"SemanticInterposition" | b"DWARF64" | b"kcfi" | b"Cross-DSO CFI" | b"function_return_thunk_extern", _)
        | (b"branch-protection-pauth-lr" | b"ptrauth-elf-got" | b"ptrauth-sign-personality", _) => {
            refused_unless(is_off)
        }
        (b"aarch64-elf-pauthabi-platform" | b"aarch64-elf-pauthabi-version", _)
        | (b"MemProfProfileFilename" | b"Linker Options" | b"Objective-C Image Info Section", _) => Refused,
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum List {
    Flags,
    CommandLines,
    Producers,
    DependentLibraries,
    LinkerOptions,
}

fn named_list(name: &[u8]) -> Option<Treatment<List>> {
    Some(match name {
        b"llvm.module.flags" => Honoured(List::Flags),
        b"llvm.commandline" => Honoured(List::CommandLines),
        b"llvm.ident" => Honoured(List::Producers),
        b"llvm.dependent-libraries" => Honoured(List::DependentLibraries),
        b"llvm.linker.options" => Honoured(List::LinkerOptions),
        b"llvm.dbg.cu" => hint("the units are found among the records"),
        b"llvm.errno.tbaa" => hint("it only permits optimizations"),
        b"llvm.gcov" | b"llvm.tysan.globals" | b"llvm.asan.globals" => hint("it steers instrumentation, if that runs"),
        b"aliases" | b"symvers" | b"cfi.functions" => hint("it is for link-time optimization"),
        b"llvm.embedded.objects" | b"llvm.pseudo_probe_desc" | b"llvm.stats" => Refused,
        _ => return None,
    })
}

impl ModuleDefaults {
    /// Takes in a list of nodes that the module names.
    pub(super) fn take_list(
        &mut self,
        module: &mut Module,
        metadata: &Metadata,
        name: &[u8],
        nodes: &[NodeId],
        loc: Loc,
    ) -> Result<()> {
        let list = match named_list(name) {
            Some(Honoured(list)) => list,
            Some(Refused) if !nodes.is_empty() => {
                return Err(Diagnostic::unsupported(loc, format!("`!{}`", shown(name))));
            }
            Some(Refused | Treatment::Hint) | None => return Ok(()),
        };
        let text_of = |span: graver_ir::Span| span.of(metadata.text());
        let as_text = |item: &Item| if let Item::Text(text) = *item { Some(Box::from(text_of(text))) } else { None };
        for &node in nodes {
            match (list, metadata.items(node)) {
                (List::CommandLines, &[Item::Text(text)]) => module.command_lines.push(text_of(text).into()),
                (List::Producers, &[Item::Text(text)]) => module.producers.push(text_of(text).into()),
                (List::DependentLibraries, &[Item::Text(text)]) => {
                    module.dependent_libraries.push(text_of(text).into());
                }
                (List::LinkerOptions, items) if let Some(group) = items.iter().map(as_text).collect() => {
                    module.linker_options.push(group);
                }
                (List::Flags, &[Item::Int { .. }, Item::Text(key), value]) => {
                    let value = match value {
                        Item::Int { value, .. } => FlagValue::Number(value),
                        Item::Text(text) => FlagValue::Text(text_of(text)),
                        Item::Node(node) => FlagValue::Node(node),
                        Item::Wide(_) | Item::Other => FlagValue::Other,
                    };
                    self.take_flag(module, metadata, text_of(key), value, loc)?;
                }
                _ => return Err(Diagnostic::new(loc, format!("an entry of `!{}` has the wrong form", shown(name)))),
            }
        }
        Ok(())
    }

    fn take_flag(
        &mut self,
        module: &mut Module,
        metadata: &Metadata,
        key: &[u8],
        value: FlagValue<'_>,
        loc: Loc,
    ) -> Result<()> {
        let flag = match module_flag(key, value) {
            Some(Honoured(flag)) => flag,
            Some(Refused) => return Err(super::refusal(loc, "the module flag", &shown(key))),
            Some(Treatment::Hint) | None => return Ok(()),
        };
        let guard = &mut module.options.stack_guard;
        match flag {
            Flag::AsUsual => {}
            Flag::Executable(is_executable) => module.is_executable = is_executable,
            Flag::DwarfVersion(version) => self.dwarf_version = version,
            Flag::RuntimeUsesGot => module.options.runtime_uses_got = true,
            Flag::ExecutableStack => module.options.needs_executable_stack = true,
            Flag::Protection(note, attrs) => {
                module.options.protections |= note;
                self.attrs |= attrs;
            }
            Flag::GuardSource(source) => guard.source = source,
            Flag::GuardRegister(name) => guard.register = Some(String::from_utf8_lossy(name).into()),
            Flag::GuardOffset(offset) => guard.offset = Some(offset),
            Flag::ManagedGuardBytes(bytes) => module.managed.guard_bytes = bytes.min(1 << 24) as u32,
            Flag::ProfileSummary(summary) => module.hot_count = metadata.hot_count(summary),
            Flag::FailGuards(fails) => module.managed.fails_guards = fails,
        }
        Ok(())
    }
}
