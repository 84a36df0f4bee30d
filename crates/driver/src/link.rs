//! Makes one unit of several.

use graver_ir::{Diagnostic, LinkError, Linker, Loc};
use rustc_hash::FxHashSet;

use crate::failure::catching_panics;
use crate::{Error, ErrorKind, Failure, Session, Source, Unit, platform_for, printable};

/// Reads and links the sources, of which there is at least one.
pub fn link_sources(sources: &[Source]) -> Result<Box<Unit>, Error> {
    let read = |source: &Source| Session::read(source.bytes).map_err(|failure| failure.locate(*source));
    let mut unit = Box::new(read(&sources[0])?);
    let mut linker = Linker::new(&unit.module, &unit.bodies);
    let name_at = |loc| Source::find(sources, loc).map(|(index, _)| sources[index].name.into());
    for source in &sources[1..] {
        unit.link(&mut linker, read(source)?, name_at).map_err(|failure| match failure.diagnostic.loc() {
            Loc::UNKNOWN => failure.locate(*source),
            _ => failure.locate_among(sources),
        })?;
    }
    Ok(unit)
}

impl Unit {
    /// `name_at` gives the name of the input that a position of the linked unit lies in.
    pub fn link(
        &mut self,
        linker: &mut Linker,
        other: Unit,
        name_at: impl Fn(Loc) -> Option<String>,
    ) -> Result<(), Failure> {
        if let (Some(ours), Some(theirs)) = (&self.module.triple, &other.module.triple)
            && ours != theirs
            && !platform_for(Some(ours))?.is_compatible_with(platform_for(Some(theirs))?)
        {
            let message = format!("a module for `{theirs}` can't be linked with one for `{ours}`");
            return Err(Failure::new(ErrorKind::Link, message));
        }
        let explain = |error| match error {
            LinkError::Clash { name, locs } => {
                let [first, second] = locs.map(|loc| name_at(loc).map_or("an input".into(), |it| format!("`{it}`")));
                let message = format!("`{}` is defined in both {first} and {second}", printable(&name));
                Failure { kind: ErrorKind::Link, diagnostic: Diagnostic::new(locs[1], message) }
            }
            LinkError::Other(diagnostic) => diagnostic.into(),
        };
        let Unit { module, bodies } = self;
        catching_panics(
            &mut (),
            |()| "link",
            |()| linker.add(module, bodies, other.module, other.bodies).map_err(explain),
        )
    }

    /// Makes internal all definitions but these, and those that may be reached in ways that the IR doesn't show.
    pub fn export_only<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Result<(), Failure> {
        let mut exported = FxHashSet::default();
        let visible = self.module.symbols.values().filter(|it| it.is_defined() && !it.linkage.is_local());
        let visible: FxHashSet<&[u8]> = visible.map(|symbol| &*symbol.name).collect();
        for name in names {
            if !visible.contains(name.as_bytes()) {
                return Err(Failure::new(ErrorKind::Link, format!("`{name}` can't be exported: no input defines it")));
            }
            exported.insert(name.as_bytes());
        }
        graver_ir::internalize(&mut self.module, &self.bodies, |name| exported.contains(name));
        Ok(())
    }
}
