//! Runs the optimizer on one thread, and verifies each function after each pass.
//!
//! A module with a triple gets that target's real costs. Any other gets those of a simple target like x86-64.

mod target;

use graver_a64::A64;
use graver_ir::{Bodies, Function, Module, SymbolId, TargetCosts, Verifier, defined_mut};
use graver_opt::{Level, Optimizer, PassInfo, Settings, find_pass};
use graver_platform::{Arch, Platform};
use graver_x64::X64;

use self::target::Target;

pub enum Remat {
    Passes(Vec<&'static PassInfo>),
    /// Every stage before legalization.
    Level(Level),
}

impl Remat {
    /// Reads `; passes: a, b` or `; level: O2`.
    pub fn parse(line: &str) -> Remat {
        let find = |name: &str| find_pass(name.trim()).unwrap_or_else(|| panic!("there is no pass `{name}`"));
        match line.trim().split_once(": ") {
            Some(("; passes", names)) => Remat::Passes(names.split(',').map(find).collect()),
            Some(("; level", "O0")) => Remat::Level(Level::O0),
            Some(("; level", "O1")) => Remat::Level(Level::O1),
            Some(("; level", "O2")) => Remat::Level(Level::O2),
            Some(("; level", "O3")) => Remat::Level(Level::O3),
            _ => panic!("expected `; passes: ...` or `; level: ...`, not `{line}`"),
        }
    }

    pub fn apply(&self, mut module: Module, mut bodies: Bodies) -> (Module, Bodies) {
        let level = if let Remat::Level(level) = *self { level } else { Level::O2 };
        let target = target_of(&module);
        let settings = Settings {
            level,
            target: &*target,
            time_passes: false,
            rewrite_limit: None,
            observer: Some(&verify),
            remarks: None,
        };
        let mut optimizer = Optimizer::new(settings);
        if let Remat::Passes(passes) = self {
            optimizer.run_passes(&mut module, &mut bodies, passes);
            return (module, bodies);
        }
        for (symbol, body) in bodies.iter_mut() {
            *body = body.take().map(|mut f| optimizer.shrink(&module, symbol, &mut f));
        }
        let program = optimizer.plan(&mut module, bodies);
        program.order().iter().for_each(|&symbol| optimizer.optimize(&module, &program, symbol));
        let mut bodies = program.into_live_bodies(&mut module);
        for (symbol, f) in defined_mut(&mut bodies) {
            optimizer.finish(&module, symbol, f);
        }
        (module, bodies)
    }
}

fn target_of(module: &Module) -> Box<dyn TargetCosts> {
    let options = Default::default();
    match module.triple.as_deref().and_then(|triple| triple.split('-').next()) {
        None => Box::new(Target),
        Some("x86_64") => Box::new(X64::new(module, Platform::linux(Arch::X86_64), &options).unwrap()),
        Some("aarch64") => Box::new(A64::new(module, Platform::linux(Arch::Aarch64), &options).unwrap()),
        Some(other) => panic!("there is no target `{other}`"),
    }
}

fn verify(pass: &'static str, module: &Module, symbol: SymbolId, f: &Function) {
    if let Err(error) = Verifier::default().check_all(module, f) {
        panic!("after `{pass}`: {error:?}\n{}", graver_llvm::print_function(module, symbol, f));
    }
}
