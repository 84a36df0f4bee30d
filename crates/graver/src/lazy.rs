//! Compiles the functions of a lazy module as they are called.

use std::sync::Arc;

use graver_driver::{Failure, Pieces};
use graver_jit::{Image, LazyError, LazyModule, Linker, Loaded, Part, PartCompiler};

use crate::origins::Origins;
use crate::{Compiler, Error, ErrorKind, Module};

pub(crate) type ErrorHandler = dyn Fn(&Error) -> Option<*const u8> + Send + Sync;

struct LazyCompiler {
    pieces: Arc<Pieces>,
    origins: Arc<Origins>,
    compiler: Compiler,
    linker: Linker,
    on_error: Option<Arc<ErrorHandler>>,
}

/// Compiles and links only what can't wait.
pub(crate) fn add(
    compiler: &Compiler,
    linker: &Linker,
    on_error: Option<Arc<ErrorHandler>>,
    module: Module,
) -> Result<Loaded<Image>, Error> {
    compiler.check(&module)?;
    if compiler.counts_in_file() {
        return Err(Failure::new(ErrorKind::Unsupported, "a lazy module can count only in memory").unlocated());
    }
    let (unit, origins) = module.into_parts();
    let origins = Arc::new(origins);
    let pieces = Arc::new(Pieces::new(unit));
    let mut head = pieces.head().map_err(|error| origins.blame(error))?;
    linker.mark_overridden_functions(&mut head.module);
    let parts = Box::new(LazyCompiler {
        pieces: pieces.clone(),
        origins: origins.clone(),
        // A piece is too small for more, and the caller's thread may not expect others to start.
        compiler: compiler.clone().threads(1),
        linker: linker.clone(),
        on_error,
    });
    let linked = compiler.compile_unit(head, true, |compiled| {
        compiled.link_by(|object, details| {
            linker.link_lazily(object, details, &pieces.functions(), pieces.private_names(), parts)
        })
    });
    linked.map_err(|failure| origins.blame(failure))
}

/// The error that [`LazyCompiler`] has given.
pub(crate) fn unwrap_error(error: LazyError) -> Error {
    *error.downcast().expect("a lazy module's errors are ours")
}

impl LazyCompiler {
    fn compile_part(&self, module: &LazyModule, index: usize) -> Result<Part, Failure> {
        let mut part = self.pieces.part(index, self.compiler.inlines())?;
        self.linker.mark_overridden_functions(&mut part.module);
        let name = self.pieces.function_name(index);
        self.compiler
            .compile_unit(part, true, |it| it.link_by(|object, details| module.link_part(object, details, name)))
    }
}

impl PartCompiler for LazyCompiler {
    fn compile(&self, module: &LazyModule, index: usize) -> Result<Part, LazyError> {
        self.compile_part(module, index).map_err(|failure| -> LazyError {
            Box::new(self.origins.blame(failure.in_function(self.pieces.function_name(index))))
        })
    }

    fn substitute(&self, error: LazyError) -> usize {
        let error = unwrap_error(error);
        match self.on_error.as_ref().and_then(|handler| handler(&error)) {
            Some(address) => address.expose_provenance(),
            None => {
                eprintln!("graver cannot compile a function that has been called\n{error}");
                std::process::abort()
            }
        }
    }
}
