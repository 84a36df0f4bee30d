//! The library's `native` methods. Their references stay valid, since nothing collects before they return or throw.

use std::io::Write;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use crate::class::{Class, ObjectLayout};
use crate::kind::Kind;
use crate::object::{self, HEADER, class_of};
use crate::vm::{self, Outcome, Vm, text_of};

pub enum Native {
    Runtime(fn(&Vm, &[u64]) -> Outcome),
    /// The compiler has its own way to do it.
    Intrinsic(JavaIntrinsic, fn(&Vm, &[u64]) -> Outcome),
    /// Compiled code calls it directly. A function of one argument ignores the second.
    Mathematical(extern "C" fn(f64, f64) -> f64),
    MultiArray(&'static Class),
}

#[derive(Clone, Copy)]
pub enum JavaIntrinsic {
    GetClass,
    /// `copy_elements`.
    Copy,
    Bitcast,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    BitCount,
    LeadingZeros,
    TrailingZeros,
}

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

macro_rules! mathematical {
    (|$x:ident, $y:tt| $value:expr) => {{
        extern "C" fn function($x: f64, $y: f64) -> f64 {
            $value
        }
        Native::Mathematical(function)
    }};
}

pub fn find(class: &str, name: &str) -> Option<Native> {
    use JavaIntrinsic::*;
    use Native::Runtime;
    let intrinsic = Native::Intrinsic;
    fn real(args: &[u64], function: fn(f64) -> f64) -> Outcome {
        Ok(function(f64::from_bits(args[0])).to_bits())
    }
    Some(match (class.strip_prefix("java/lang/")?, name) {
        ("Object", "getClass") => intrinsic(GetClass, |_, args| Ok(class_of(args[0]).hub.mirror.get())),
        ("Class", "getName") => Runtime(|vm, args| Ok(vm.new_string(&mirrored(args[0]).java_name()))),
        ("Class", "ownSimpleName") => Runtime(|vm, args| Ok(vm.new_string(mirrored(args[0]).simple_name()))),
        ("Class", "isInterface") => Runtime(|_, args| Ok(mirrored(args[0]).is_interface.into())),
        ("Class", "parent") => Runtime(|_, args| Ok(mirrored(args[0]).superclass.map_or(0, |it| it.hub.mirror.get()))),
        ("Class", "hasSubtype") => Runtime(|_, args| Ok(mirrored(args[1]).is_subtype_of(mirrored(args[0])).into())),
        ("Class", "constants") => Runtime(enum_constants),
        ("String", "intern") => Runtime(|vm, args| Ok(object::read(vm.intern(&text_of(args[0]), || args[0])))),
        ("Machine", "identityHash") => Runtime(|vm, args| Ok(vm.heap.identity_hash(args[0]).into())),
        ("Machine", "duplicate") => Runtime(duplicate),
        ("Machine", "newArrayLike") => Runtime(|vm, args| match args[1] as i32 {
            ..0 => vm.throw("negativeSize", &args[1..]),
            length => Ok(vm.heap.allocate(class_of(args[0]), length as u32)),
        }),
        ("Machine", "copyElements") => intrinsic(Copy, |_, args| {
            Ok(copy_elements(args[0], args[1] as u32, args[2], args[3] as u32, args[4] as u32).into())
        }),
        ("Machine", "withCase") => Runtime(|vm, args| {
            let text = String::from_utf16_lossy(&text_of(args[0]));
            Ok(vm.new_string(&if args[1] as u32 != 0 { text.to_uppercase() } else { text.to_lowercase() }))
        }),
        ("Machine", "characterKind") => Runtime(|_, args| Ok(char::from_u32(args[0] as u32).map_or(0, character_kind))),
        ("Machine", "write") => Runtime(write),
        ("Machine", "flush") => Runtime(|vm, _| Ok(vm.out.borrow_mut().flush().is_ok().into())),
        ("Machine", "doubleDigits") => Runtime(|vm, args| Ok(vm.new_string(&digits(f64::from_bits(args[0]))))),
        ("Machine", "floatDigits") => Runtime(|vm, args| Ok(vm.new_string(&digits(f32::from_bits(args[0] as u32))))),
        ("Machine", "parseDouble") => Runtime(|_, args| Ok(parse(args[0]).unwrap_or(f64::NAN).to_bits())),
        ("Machine", "parseFloat") => Runtime(|_, args| Ok(parse(args[0]).unwrap_or(f32::NAN).to_bits().into())),
        ("System", "exit") => Runtime(|vm, args| vm.exit(args[0] as i32)),
        ("System", "nanoTime") => Runtime(|_, _| Ok(START.elapsed().as_nanos() as u64)),
        ("System", "currentTimeMillis") => {
            Runtime(|_, _| Ok(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)))
        }
        ("Double", "doubleToRawLongBits" | "longBitsToDouble") | ("Float", "floatToRawIntBits" | "intBitsToFloat") => {
            intrinsic(Bitcast, |_, args| Ok(args[0]))
        }
        ("Long", "bitCount") => intrinsic(BitCount, |_, args| Ok(args[0].count_ones().into())),
        ("Long", "numberOfLeadingZeros") => intrinsic(LeadingZeros, |_, args| Ok(args[0].leading_zeros().into())),
        ("Long", "numberOfTrailingZeros") => intrinsic(TrailingZeros, |_, args| Ok(args[0].trailing_zeros().into())),
        ("Math", "sqrt") => intrinsic(Sqrt, |_, args| real(args, f64::sqrt)),
        ("Math", "floor") => intrinsic(Floor, |_, args| real(args, f64::floor)),
        ("Math", "ceil") => intrinsic(Ceil, |_, args| real(args, f64::ceil)),
        ("Math", "rint") => intrinsic(Rint, |_, args| real(args, f64::round_ties_even)),
        ("Math", "sin") => mathematical!(|x, _| x.sin()),
        ("Math", "cos") => mathematical!(|x, _| x.cos()),
        ("Math", "tan") => mathematical!(|x, _| x.tan()),
        ("Math", "asin") => mathematical!(|x, _| x.asin()),
        ("Math", "acos") => mathematical!(|x, _| x.acos()),
        ("Math", "atan") => mathematical!(|x, _| x.atan()),
        ("Math", "sinh") => mathematical!(|x, _| x.sinh()),
        ("Math", "cosh") => mathematical!(|x, _| x.cosh()),
        ("Math", "tanh") => mathematical!(|x, _| x.tanh()),
        ("Math", "exp") => mathematical!(|x, _| x.exp()),
        ("Math", "expm1") => mathematical!(|x, _| x.exp_m1()),
        ("Math", "log") => mathematical!(|x, _| x.ln()),
        ("Math", "log10") => mathematical!(|x, _| x.log10()),
        ("Math", "log1p") => mathematical!(|x, _| x.ln_1p()),
        ("Math", "cbrt") => mathematical!(|x, _| x.cbrt()),
        ("Math", "atan2") => mathematical!(|x, y| x.atan2(y)),
        ("Math", "hypot") => mathematical!(|x, y| x.hypot(y)),
        ("Math", "power") => mathematical!(|x, y| x.powf(y)),
        _ => return None,
    })
}

impl Native {
    pub fn run(&self, vm: &Vm, args: &[u64]) -> Outcome {
        match *self {
            Native::Runtime(function) | Native::Intrinsic(_, function) => function(vm, args),
            Native::Mathematical(function) => {
                Ok(function(f64::from_bits(args[0]), f64::from_bits(args[args.len() - 1])).to_bits())
            }
            Native::MultiArray(class) => match args.iter().find(|&&length| (length as i32) < 0) {
                Some(&length) => vm.throw("negativeSize", &[length]),
                None => Ok(new_arrays(vm, class, args)),
            },
        }
    }
}

/// A `Class`'s only field holds its hub.
fn mirrored(mirror: u64) -> &'static Class {
    object::class_at(object::read(mirror + HEADER))
}

fn new_arrays(vm: &Vm, class: &Class, lengths: &[u64]) -> u64 {
    let array = vm.heap.allocate(class, lengths[0] as u32);
    if let (ObjectLayout::Array { element: Some(inner), .. }, [length, rest @ ..]) = (&class.layout, lengths)
        && !rest.is_empty()
    {
        for index in 0..*length as u32 {
            vm.store(array, object::element(array, Kind::Ref, index), Kind::Ref, new_arrays(vm, inner, rest));
        }
    }
    array
}

fn enum_constants(vm: &Vm, args: &[u64]) -> Outcome {
    let class = mirrored(args[0]);
    vm.initialize(class)?;
    class.own_method("values", &format!("()[L{};", class.name)).map_or(Ok(0), |values| vm.call(values, &[]))
}

fn duplicate(vm: &Vm, args: &[u64]) -> Outcome {
    let original = args[0];
    let class = class_of(args[0]);
    let length = if matches!(class.layout, ObjectLayout::Array { .. }) { object::length(original) } else { 0 };
    let copy = vm.heap.allocate(class, length);
    object::copy(original, copy, object::size_of_object(original));
    Ok(copy)
}

/// The usual case of `System.arraycopy`, for objects that aren't null. Gives 0, and does nothing, in any other.
pub extern "C" fn copy_elements(from: u64, start: u32, to: u64, place: u32, count: u32) -> u32 {
    let fits = |array, first: u32| u64::from(first) + u64::from(count) <= object::length(array).into();
    match class_of(to).layout {
        ObjectLayout::Array { kind, .. }
            if class_of(from).is_subtype_of(class_of(to)) && fits(from, start) && fits(to, place) =>
        {
            let bytes = u64::from(count) * kind.size();
            object::copy(object::element(from, kind, start), object::element(to, kind, place), bytes);
            if kind == Kind::Ref {
                vm::current().heap.mark(to);
            }
            1
        }
        _ => 0,
    }
}

/// To the standard error if the first argument is true. Gives whether it could.
fn write(vm: &Vm, args: &[u64]) -> Outcome {
    let text: String = char::decode_utf16(text_of(args[1])).map(|unit| unit.unwrap_or('?')).collect();
    let mut out = vm.out.borrow_mut();
    let done = match args[0] as u32 {
        0 => out.write_all(text.as_bytes()).and_then(|()| if text.ends_with('\n') { out.flush() } else { Ok(()) }),
        _ => out.flush().and_then(|()| std::io::stderr().write_all(text.as_bytes())),
    };
    Ok(done.is_ok().into())
}

fn character_kind(c: char) -> u64 {
    let is_space = c.is_whitespace() && !"\u{85}\u{a0}\u{2007}\u{202f}".contains(c);
    let kinds = [c.is_alphabetic(), c.is_uppercase(), c.is_lowercase(), is_space];
    (0..).zip(kinds).map(|(bit, holds)| u64::from(holds) << bit).sum()
}

/// The fewest digits that tell the value from its neighbours, but at least two, as in `1.25e-3`.
fn digits(value: impl std::fmt::LowerExp) -> String {
    let shortest = format!("{value:e}");
    if shortest.contains('.') { shortest } else { format!("{value:.1e}") }
}

fn parse<T: std::str::FromStr>(string: u64) -> Option<T> {
    let text = String::from_utf16_lossy(&text_of(string));
    // Rust knows more names of infinity.
    let is_java_number = text.ends_with("Infinity") || text.contains(|it: char| it.is_ascii_digit());
    if is_java_number { text.parse().ok() } else { None }
}
