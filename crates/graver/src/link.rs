//! Linking modules.

use graver_driver::Failure;
use graver_ir::Linker;

use crate::module::names_of;
use crate::{Error, ErrorKind, Module};

/// # Linking
impl Module {
    /// One module with the contents of both, so that the functions of either can be inlined in the other.
    ///
    /// Names are resolved as a linker does: a strong definition prevails over a weak one, and of two weak ones this
    /// module's. Two strong ones are an error. An internal symbol gets a suffix if the other module has its name.
    /// The [`Symbol`](crate::Symbol)s of `self` stay valid unless they were renamed; find those of `other` by name.
    ///
    /// ```
    /// use graver::Module;
    ///
    /// let runtime = Module::parse("runtime.ll", "define i32 @seven() { ret i32 7 }")?;
    /// let query = "declare i32 @seven()\n define i32 @query() { %r = call i32 @seven()\n ret i32 %r }";
    /// let mut module = Module::parse("query.ll", query)?.link(runtime)?;
    /// module.export_only(&["query"])?;
    /// let optimized = graver::Compiler::new().optimize(module)?;
    /// assert_eq!(optimized.symbols().count(), 1);
    /// # Ok::<(), graver::Error>(())
    /// ```
    pub fn link(mut self, mut other: Module) -> Result<Module, Error> {
        self.verify()?;
        other.verify()?;
        self.unit.module.position_count = self.origins.position_count();
        other.unit.module.position_count = other.origins.position_count();
        self.origins.append(other.origins);
        let mut linker = Linker::new(&self.unit.module, &self.unit.bodies);
        let other_names: Vec<_> = other.c_functions.keys().map(|&id| other.unit.module.symbols[id].clone()).collect();
        let linked = self.unit.link(&mut linker, *other.unit, |loc| self.origins.name_at(loc));
        linked.map_err(|failure| self.origins.blame(failure))?;

        for built_for in [self.bound_platform, other.bound_platform].into_iter().flatten() {
            if !self.platform().is_ok_and(|platform| platform.is_compatible_with(built_for)) {
                let message = format!("one of the modules was built for {built_for}, and the other is not");
                return Err(Failure::new(ErrorKind::Link, message).unlocated());
            }
        }
        self.bound_platform = self.bound_platform.or(other.bound_platform);
        self.names = names_of(&self.unit.module);
        for (symbol, c) in other_names.iter().zip(other.c_functions.into_values()) {
            if !symbol.linkage.is_local() {
                self.c_functions.entry(self.names[&symbol.name]).or_insert(c);
            }
        }
        Ok(self)
    }

    /// Makes every definition internal but these. What they don't use is then never compiled, and the rest is optimized
    /// with all its callers known. Operations, and functions that instructions may become calls of, stay as they are.
    pub fn export_only(&mut self, names: &[&str]) -> Result<(), Error> {
        self.unit.export_only(names.iter().copied()).map_err(Failure::unlocated)
    }
}
