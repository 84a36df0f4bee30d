//! Instruments a module, and gives it the run-time code that keeps its counts.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use graver_ir::{Data, FnAttrs, Module, Mover, Protections, Structor, SymbolId, SymbolKind, Variable};
use graver_opt::profile::{Instrumenter, Profile, Runtime};

use crate::{ErrorKind, Failure, Session, Unit};

const RUNTIME: &str = include_str!("runtime.ll");
/// The program's own constructors run after this priority, and its destructors before.
const PRIORITY: u32 = 1;

/// The function that a module for [`Profiling::CountInMemory`] gains. It writes the module's section of a profile to
/// its argument, unless that is null, and returns the number of bytes.
pub const PROFILE_SNAPSHOT: &str = "__graver_profile_snapshot";

#[derive(Clone, Copy, Default)]
pub enum Profiling<'a> {
    #[default]
    Off,
    /// The program adds its counts to this file when it exits.
    CountInFile(&'a Path),
    CountInMemory,
    Use(&'a Profile),
}

/// Without `file`, the module gets [`PROFILE_SNAPSHOT`].
pub(crate) fn instrument(Unit { module, bodies }: &mut Unit, file: Option<&Path>) -> Result<(), Failure> {
    let instrumenter = Instrumenter::new(module, bodies);
    let source = runtime_for(module, file)?;
    let mut mover = Mover::new(&source.module, &source.bodies, module, bodies)?;
    let mut take = |name: &str| mover.move_definition(symbol_named(&source.module, name));
    let runtime = Runtime {
        counters: take("__graver_profile_counters")?,
        description: take("__graver_profile_description")?,
        functions: take("__graver_profile_functions")?,
        count_target: take("__graver_profile_count_target")?,
    };
    if file.is_some() {
        let start = take("__graver_profile_start")?;
        let save = take("__graver_profile_save")?;
        module.constructors.push(Structor { priority: PRIORITY, function: start, key: None });
        module.destructors.push(Structor { priority: PRIORITY, function: save, key: None });
    } else {
        take(PROFILE_SNAPSHOT)?;
    }
    instrumenter.finish(module, bodies, &runtime);
    Ok(())
}

/// The run-time code, as if it had been compiled with the flags of `module`.
fn runtime_for(module: &Module, file: Option<&Path>) -> Result<Unit, Failure> {
    let mut unit = Session::read(RUNTIME.as_bytes())?;
    let runtime = &mut unit.module;
    runtime.triple.clone_from(&module.triple);
    runtime.data_layout.clone_from(&module.data_layout);
    runtime.options.clone_from(&module.options);
    runtime.managed.clone_from(&module.managed);
    runtime.is_executable = module.is_executable;

    let protections = module.options.protections;
    let mut attrs = FnAttrs::empty();
    attrs.set(FnAttrs::MARK_BRANCH_TARGETS, protections.contains(Protections::BRANCH_TARGETS));
    attrs.set(FnAttrs::SIGN_RETURN, protections.contains(Protections::SIGNED_RETURNS));
    for (id, f) in graver_ir::defined_mut(&mut unit.bodies) {
        f.attrs |= attrs;
        if let SymbolKind::Function(function) = &mut runtime.symbols[id].kind {
            function.attrs |= attrs;
        }
    }

    if let Some(file) = file {
        // The program may run in any folder.
        let unresolved = |cause| Failure::new(ErrorKind::System, format!("cannot find `{}`: {cause}", file.display()));
        let bytes = std::path::absolute(file).map_err(unresolved)?.as_os_str().as_bytes().to_vec();
        let size = bytes.len() as u64 + 1;
        let text =
            Variable { size, init: Some(Data { bytes, relocs: Vec::new() }), is_constant: true, ..Variable::default() };
        let path = symbol_named(runtime, "__graver_profile_path");
        runtime.symbols[path].kind = SymbolKind::Variable(text);
    }
    Ok(unit)
}

fn symbol_named(runtime: &Module, name: &str) -> SymbolId {
    let mut symbols = runtime.symbols.iter();
    symbols.find(|(_, symbol)| *symbol.name == *name.as_bytes()).expect("the run-time code defines it").0
}
