//! Gives the calls of an inlined body the state of the call that it replaces.

use graver_ir::{Bundle, BundleKind, Function, Type, Value};
use smallvec::SmallVec;

/// Puts the frames of `outer` before those that `inner` has. Both have frames, or both LLVM's kind of state.
pub(crate) fn inherit_state(f: &mut Function, outer: Value, inner: Value) {
    let outer_objects = f.bundles(outer).filter(|bundle| bundle.0 == BundleKind::Object).count() as u64;
    let mut bundles = SmallVec::<[Bundle; 4]>::new();
    let mut values = Vec::new();
    for wants_objects in [false, true] {
        for call in [outer, inner] {
            let start = values.len();
            for (kind, range) in f.bundles(call).filter(|bundle| (bundle.0 == BundleKind::Object) == wants_objects) {
                match bundles.last_mut().filter(|_| kind == BundleKind::Deopt) {
                    Some(only) => only.len += range.len() as u32,
                    None => bundles.push(Bundle { kind, len: range.len() as u32 }),
                }
                values.extend_from_slice(&f.operands(call)[range]);
            }
            for value in values[start..].iter_mut().filter(|_| call == inner) {
                if let Some(number) = f.const_bits(*value).filter(|_| f.ty(*value) == Type::VIRTUAL_OBJECT) {
                    *value = f.constant(Type::VIRTUAL_OBJECT, number + outer_objects);
                }
            }
        }
    }
    f.set_state(inner, &bundles, &values);
}
