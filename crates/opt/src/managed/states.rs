//! Gives the calls of an inlined body the state of the call that it replaces.

use graver_ir::{Bundle, BundleKind, Function, Type, Value};
use smallvec::SmallVec;

/// Puts the frames of `outer` before those that `inner` has. Both have frames, or both LLVM's kind of state.
pub(crate) fn inherit_state(f: &mut Function, outer: Value, inner: Value) {
    let outer_objects = f.bundles(outer).filter(|(kind, _)| *kind == BundleKind::Object).count() as u64;
    let mut bundles = SmallVec::<[Bundle; 4]>::new();
    let mut values = Vec::new();
    for wants_objects in [false, true] {
        for call in [outer, inner] {
            let start = values.len();
            for (kind, range) in f.bundles(call).filter(|(kind, _)| (*kind == BundleKind::Object) == wants_objects) {
                match bundles.last_mut() {
                    Some(only) if kind == BundleKind::Deopt => only.len += range.len() as u32,
                    _ => bundles.push(Bundle { kind, len: range.len() as u32 }),
                }
                values.extend_from_slice(&f.operands(call)[range]);
            }
            if call == outer {
                continue;
            }
            // The inner call's objects are numbered after the outer's.
            for value in &mut values[start..] {
                if f.ty(*value) == Type::VIRTUAL_OBJECT
                    && let Some(number) = f.const_bits(*value)
                {
                    *value = f.constant(Type::VIRTUAL_OBJECT, number + outer_objects);
                }
            }
        }
    }
    f.set_state(inner, &bundles, &values);
}
