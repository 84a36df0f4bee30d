//! Instruments a module, and gives it the run-time code that keeps its counts.

use std::path::Path;

use graver_ir::{Data, FnAttrs, Module, Mover, Protections, Structor, SymbolId, SymbolKind, Variable};
use graver_jit::Image;
use graver_opt::profile::{Instrumenter, Profile, Runtime, section};

use crate::{ErrorKind, Failure, Session, Unit};

const RUNTIME: &str = include_str!("runtime.ll");
/// The program's own constructors run after this priority, and its destructors before.
const PRIORITY: u32 = 1;

const PREFIX: &[u8] = b"__graver_profile_";
const DESCRIPTION: &str = "__graver_profile_description";
const COUNTERS: &str = "__graver_profile_counters";
const FUNCTIONS: &str = "__graver_profile_functions";

#[derive(Clone, Copy, Default)]
pub enum Profiling<'a> {
    #[default]
    Off,
    /// The program adds its counts to this file when it exits.
    CountInFile(&'a Path),
    /// For [`read_profile`].
    CountInMemory,
    Use(&'a Profile),
}

/// The contents of a profile's file, for code that counts in memory.
pub fn read_profile(image: &Image) -> Result<Vec<u8>, Failure> {
    let modules = image.read_variables([DESCRIPTION, COUNTERS, FUNCTIONS]);
    let sections = modules.iter().map(|[description, counters, functions]| section(description, counters, functions));
    let sections = sections.collect::<Option<Vec<_>>>().filter(|sections| !sections.is_empty());
    sections.map(|it| it.concat()).ok_or_else(|| Failure::new(ErrorKind::Invalid, "the code was not compiled to count"))
}

/// Without `file`, the counts stay in memory.
pub(crate) fn instrument(Unit { module, bodies }: &mut Unit, file: Option<&Path>) -> Result<(), Failure> {
    if module.symbols.values().any(|symbol| !symbol.is_dead && symbol.name.starts_with(PREFIX)) {
        return Err(Failure::new(ErrorKind::Invalid, "the module has counters already"));
    }
    let instrumenter = Instrumenter::new(module, bodies);
    let source = runtime_for(module, file)?;
    let mut mover = Mover::new(&source.module, &source.bodies, module, bodies)?;
    let mut take = |name: &str| mover.move_definition(symbol_named(&source.module, name));
    let runtime = Runtime {
        counters: take(COUNTERS)?,
        description: take(DESCRIPTION)?,
        functions: take(FUNCTIONS)?,
        count_target: take("__graver_profile_count_target")?,
    };
    if file.is_some() {
        let start = take("__graver_profile_start")?;
        let save = take("__graver_profile_save")?;
        module.constructors.push(Structor { priority: PRIORITY, function: start, key: None });
        module.destructors.push(Structor { priority: PRIORITY, function: save, key: None });
    } else {
        for variable in [runtime.description, runtime.counters, runtime.functions] {
            module.symbols[variable].is_retained = true;
        }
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
        let bytes = std::path::absolute(file).map_err(unresolved)?.into_os_string().into_encoded_bytes();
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
