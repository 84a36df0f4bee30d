//! Runs the optimizer on one thread, for a target like x86-64, and verifies each function after each pass.

mod target;

use graver_ir::{Bodies, Function, Module, SymbolId, Verifier, defined_mut};
use graver_opt::{Level, Optimizer, PassInfo, Settings, find_pass};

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
        let settings = Settings {
            level,
            target: &Target,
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

fn verify(pass: &'static str, module: &Module, symbol: SymbolId, f: &Function) {
    if let Err(error) = Verifier::default().check_all(module, f) {
        panic!("after `{pass}`: {error:?}\n{}", graver_llvm::print_function(module, symbol, f));
    }
}
