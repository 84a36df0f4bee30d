//! Guards, deoptimization and the thread register. Objects never move here, and any other operation is just a call.

use graver_eval::Datum;
use graver_ir::{EntityRef, FnAttrs, Role, Type};

use crate::{Machine, Stop, definite};

impl Machine<'_> {
    pub(crate) fn run_built_in(&mut self, role: Role, mut args: Vec<Datum>) -> Result<(), Stop> {
        let leaves = match role {
            Role::Guard => definite(&args.remove(0))? == 0 || self.program.module.managed.fails_guards,
            _ => role == Role::Deoptimize,
        };
        if !leaves {
            return self.finish([]);
        }
        // Whether or not a frame was inlined, the runtime sees the same.
        let mut states = Vec::new();
        while let Some(&crate::machine::CallFrame { f, node, .. }) = self.frames.last() {
            states.push(f.state_values(node).iter().map(|&value| self.value(value)).collect::<Result<Vec<_>, _>>()?);
            self.frames.pop();
        }
        args.extend(states.into_iter().rev().flatten());
        Err(Stop::Deoptimized(args))
    }

    /// Poison if no frame has set it.
    pub(crate) fn thread(&self) -> Datum {
        let setter = self.frames.iter().rfind(|frame| frame.f.attrs.contains(FnAttrs::SETS_THREAD));
        setter.map_or(Datum::poison(Type::PTR), |frame| frame.values[frame.f.params()[0].index()].clone())
    }
}
