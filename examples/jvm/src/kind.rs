//! The kinds of values, and the descriptors that name them.

/// A register holds one of the last five. A `boolean` is a `Byte`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    /// No value: that of a `void` method, or of a dead register.
    Void,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Ref,
}

impl Kind {
    pub fn of(descriptor: &str) -> Kind {
        match descriptor.as_bytes().first() {
            Some(b'V') => Kind::Void,
            Some(b'B' | b'Z') => Kind::Byte,
            Some(b'C') => Kind::Char,
            Some(b'S') => Kind::Short,
            Some(b'I') => Kind::Int,
            Some(b'J') => Kind::Long,
            Some(b'F') => Kind::Float,
            Some(b'D') => Kind::Double,
            _ => Kind::Ref,
        }
    }

    /// What it is in a register.
    pub fn widened(self) -> Kind {
        if matches!(self, Kind::Byte | Kind::Char | Kind::Short) { Kind::Int } else { self }
    }

    /// Its bytes in an object.
    pub fn size(self) -> u64 {
        match self {
            Kind::Void => 0,
            Kind::Byte => 1,
            Kind::Char | Kind::Short => 2,
            Kind::Int | Kind::Float => 4,
            Kind::Long | Kind::Double | Kind::Ref => 8,
        }
    }

    /// How many of the bytecode's local variables or stack entries it takes.
    pub fn slots(self) -> u16 {
        if matches!(self, Kind::Long | Kind::Double) { 2 } else { 1 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }
}

/// The descriptors of a method's parameters, and that of its result.
pub fn split_descriptor(descriptor: &str) -> (Vec<&str>, &str) {
    let (mut rest, result) = descriptor.trim_start_matches('(').split_once(')').unwrap_or_default();
    let mut params = Vec::new();
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let length = if element.starts_with('L') { element.find(';').unwrap_or(0) } else { 0 };
        let (param, tail) = rest.split_at_checked(rest.len() - element.len() + length + 1).unwrap_or((rest, ""));
        params.push(param);
        rest = tail;
    }
    (params, result)
}

/// The kinds of a method's parameters and of its result, as they are in registers.
pub fn signature(descriptor: &str, has_receiver: bool) -> (Vec<Kind>, Kind) {
    let (params, result) = split_descriptor(descriptor);
    let params = params.into_iter().map(|param| Kind::of(param).widened());
    (has_receiver.then_some(Kind::Ref).into_iter().chain(params).collect(), Kind::of(result).widened())
}

/// The name of a class or an array, from its descriptor.
pub fn name_of(descriptor: &str) -> &str {
    descriptor.strip_prefix('L').and_then(|name| name.strip_suffix(';')).unwrap_or(descriptor)
}

pub fn descriptor_of(name: &str) -> String {
    if name.starts_with('[') { name.into() } else { format!("L{name};") }
}
