//! Links whole modules into one, by the rules of a linker of objects.
//!
//! Symbols are resolved first: of two definitions of a name, or two comdat groups, one *prevails* and the other becomes
//! a declaration. No definitions then compete, and the [`Mover`] takes all that the added module has left.

mod assembly;
mod internalize;
mod resolution;

pub use self::assembly::{AssemblyNames, words};
pub use self::internalize::internalize;
use crate::mover::TargetIndex;
use crate::{Bodies, Diagnostic, Loc, Module, Mover};

/// Adds modules to one target, which nothing else may change meanwhile. The target's symbols keep their ids.
pub struct Linker {
    index: TargetIndex,
    assembly: AssemblyNames,
}

#[derive(Debug)]
pub enum LinkError {
    /// Both modules have a strong definition. `locs` are positions of the target's.
    Clash {
        name: Box<[u8]>,
        locs: [Loc; 2],
    },
    Other(Diagnostic),
}

impl From<Diagnostic> for LinkError {
    fn from(diagnostic: Diagnostic) -> LinkError {
        LinkError::Other(diagnostic)
    }
}

impl Linker {
    pub fn new(target: &Module, bodies: &Bodies) -> Linker {
        Linker { index: TargetIndex::new(target), assembly: AssemblyNames::of(target, bodies) }
    }

    /// The modules must be for one platform. After an error, the target is fit only for reporting it.
    pub fn add(
        &mut self,
        target: &mut Module,
        target_bodies: &mut Bodies,
        mut source: Module,
        mut source_bodies: Bodies,
    ) -> Result<(), LinkError> {
        merge_options(target, &mut source)?;
        let assembly = AssemblyNames::of(&source, &source_bodies);
        self.assembly.check_joining(target, &self.index, &assembly, &source)?;
        self.assembly.extend(assembly);
        let agreed = resolution::resolve(&mut self.index, target, target_bodies, &mut source, &mut source_bodies)?;

        let mut mover =
            Mover::with_index(std::mem::take(&mut self.index), &source, &source_bodies, target, target_bodies)?;
        mover.move_all()?;
        self.index = mover.into_index();
        for properties in agreed {
            properties.apply(target);
        }

        append_assembly(target, &source);
        extend_set(&mut target.command_lines, source.command_lines);
        extend_set(&mut target.producers, source.producers);
        extend_set(&mut target.dependent_libraries, source.dependent_libraries);
        extend_set(&mut target.linker_options, source.linker_options);
        target.hot_count = target.hot_count.or(source.hot_count);
        target.is_linked = true;
        Ok(())
    }
}

/// Gives both modules the options under which the code of both is right.
fn merge_options(target: &mut Module, source: &mut Module) -> Result<(), Diagnostic> {
    let (ours, theirs) = (&mut target.options, &source.options);
    if ours.stack_guard != theirs.stack_guard {
        return Err(Diagnostic::unsupported(Loc::UNKNOWN, "linking modules whose stack protectors' guards differ"));
    }
    ours.protections &= theirs.protections;
    ours.runtime_uses_got |= theirs.runtime_uses_got;
    ours.uses_tls_descriptors |= theirs.uses_tls_descriptors;
    ours.needs_executable_stack |= theirs.needs_executable_stack;
    target.is_executable &= source.is_executable;
    target.managed.guard_bytes = target.managed.guard_bytes.min(source.managed.guard_bytes);
    target.managed.fails_guards |= source.managed.fails_guards;
    target.triple = target.triple.take().or(source.triple.take());
    // The readers have laid out each module's types by its own.
    target.data_layout = target.data_layout.take().or(source.data_layout.take());

    source.options.clone_from(&target.options);
    source.is_executable = target.is_executable;
    source.managed = target.managed;
    source.triple.clone_from(&target.triple);
    source.data_layout.clone_from(&target.data_layout);
    Ok(())
}

fn append_assembly(target: &mut Module, source: &Module) {
    if !source.has_assembly() {
        return;
    }
    // Each module's assembly starts as a file does.
    let syntax = if target.is_for_x86_64() { "\n.att_syntax" } else { "" };
    target.assembly.extend([syntax.as_bytes(), b"\n.text\n", &source.assembly].concat());
}

fn extend_set<T: PartialEq>(set: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !set.contains(&item) {
            set.push(item);
        }
    }
}
