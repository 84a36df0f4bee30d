//! Source lines: the least debug information that lets tools say where code came from.

use graver_ir::debug::{EntryId, FileId, SourcePlace, UnitId};
use graver_ir::{Loc, Locations};
use rustc_hash::FxHashMap;

use super::Builder;

/// What the builders of one module have added to its debug information.
#[derive(Clone, Default)]
pub(crate) struct SourceFiles {
    unit: Option<UnitId>,
    files: FxHashMap<Box<str>, FileId>,
}

/// The lines of one function.
#[derive(Default)]
pub(super) struct Lines {
    function: Option<EntryId>,
    current: Option<SourcePlace>,
    /// By rising position.
    places: Vec<(Loc, SourcePlace)>,
}

impl Lines {
    pub(super) fn note(&mut self, position: Loc) {
        if let Some(place) = self.current
            && self.places.last().is_none_or(|&(last, _)| last != position)
        {
            self.places.push((position, place));
        }
    }

    pub(super) fn locations(&self) -> Locations {
        Locations::new(&self.places)
    }
}

/// # Source lines
impl Builder<'_> {
    /// Says where in the source the instructions that follow come from. The first call also places the function itself.
    /// Lines and columns count from 1, and 0 is unknown. They never change the code.
    ///
    /// They reach an object's DWARF and, in memory, [gdb](crate::Jit::register_with_gdb), [`perf`](crate::Jit::jitdump)
    /// and [`Jit::frames_at`](crate::Jit::frames_at).
    #[track_caller]
    pub fn set_line(&mut self, file: &str, line: u32, column: u32) {
        if file.is_empty() || file.contains('\0') {
            self.fail(format!("{file:?} can't be the name of a file"));
            return;
        }
        let Some(symbol) = self.symbol else { return };
        let module = &mut self.module.unit.module;
        let known = &mut self.module.source_files;
        let debug = module.debug.get_or_insert_default();
        let file = match known.files.get(file) {
            Some(&id) => id,
            None => *known.files.entry(file.into()).or_insert(debug.add_file(file.as_bytes())),
        };
        let unit = *known.unit.get_or_insert_with(|| debug.add_unit(file));
        let name = &module.symbols[symbol].name;
        let scope = *self.lines.function.get_or_insert_with(|| debug.add_function(unit, name, file, line));
        self.lines.current = Some(SourcePlace { file, line, column, scope, inlined_at: None.into() });
        self.module.origins.start_anew();
        self.here();
    }
}
