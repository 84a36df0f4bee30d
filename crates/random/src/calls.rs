//! Signatures, and calls that keep what they promise: `noalias` parameters, and results that come back in memory.

use graver_ir::Type;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::body::{Body, Val, list};
use crate::memory::{GLOBAL_BUFFERS, OBJECT_SIZE};
use crate::palette::{Escape, Feature, Palette, Ty};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArgumentStyle {
    Plain,
    ByValue,
    /// A `noalias` buffer.
    Exclusive,
    /// A `noalias` buffer that nothing writes.
    ReadOnly,
    /// An `sret` buffer, which the callee fills before it can fail.
    Result {
        is_dead_on_unwind: bool,
    },
}

pub(crate) struct Param {
    ty: Ty,
    passing: ArgumentStyle,
    attributes: String,
}

pub(crate) struct Callee {
    name: String,
    convention: &'static str,
    pub params: Vec<Param>,
    /// `None` if it comes back through the first parameter.
    pub result: Option<Ty>,
    /// It may leave by the program's [`Escape`].
    pub may_fail: bool,
}

impl Param {
    fn any(palette: &Palette, random: &mut SmallRng) -> Param {
        let has_exclusive = palette.has(Feature::NoAlias);
        if random.random_ratio(1, if has_exclusive { 3 } else { 6 }) {
            let passing = match random.random_range(0..8) {
                0 | 1 => ArgumentStyle::ByValue,
                2..=4 if has_exclusive => ArgumentStyle::Exclusive,
                5 if has_exclusive => ArgumentStyle::ReadOnly,
                _ => ArgumentStyle::Plain,
            };
            return Param::buffer(passing, random);
        }
        let ty = palette.any(random);
        let attributes = match (ty, random.random_range(0..4)) {
            (Ty::Leaf(Type::I8 | Type::I16), 0) => "signext ",
            (Ty::Leaf(Type::I1 | Type::I8 | Type::I16), 1) => "zeroext ",
            _ => "",
        };
        Param { ty, passing: ArgumentStyle::Plain, attributes: attributes.into() }
    }

    fn buffer(passing: ArgumentStyle, random: &mut SmallRng) -> Param {
        let facts = if random.random_ratio(1, 3) {
            format!("nonnull align 16 dereferenceable({OBJECT_SIZE}) ")
        } else {
            String::new()
        };
        let attributes = match passing {
            ArgumentStyle::Plain => facts,
            ArgumentStyle::ByValue => format!("byval([{OBJECT_SIZE} x i8]) align 16 "),
            ArgumentStyle::Exclusive => format!("noalias {facts}"),
            ArgumentStyle::ReadOnly => format!("noalias readonly {facts}"),
            ArgumentStyle::Result { is_dead_on_unwind } => {
                let death = if is_dead_on_unwind { "dead_on_unwind writable " } else { "" };
                format!("{death}noalias captures(none) sret([{OBJECT_SIZE} x i8]) align 16 ")
            }
        };
        Param { ty: Type::PTR.into(), passing, attributes }
    }
}

impl Callee {
    pub fn new(number: usize, palette: &Palette, random: &mut SmallRng) -> Callee {
        let count = if random.random_ratio(1, 4) { random.random_range(6..14) } else { random.random_range(1..5) };
        let mut params: Vec<Param> = (0..count).map(|_| Param::any(palette, random)).collect();
        let mut result = Some(palette.any(random));
        if palette.has(Feature::Results) && random.random_ratio(3, 4) {
            let passing = ArgumentStyle::Result { is_dead_on_unwind: random.random_ratio(1, 3) };
            params.insert(0, Param::buffer(passing, random));
            result = None;
        }
        let convention = if random.random_ratio(1, 4) { "fastcc " } else { "" };
        let may_fail = palette.escape.is_some() && random.random_ratio(3, 4);
        Callee { name: format!("@f{number}"), convention, params, result, may_fail }
    }

    /// The name and the arguments, as both a definition and a call write them.
    pub fn applied_to(&self, args: &[Val]) -> String {
        let args = self.params.iter().zip(args).map(|(param, arg)| format!("{} {}{arg:#}", param.ty, param.attributes));
        let result = self.result.map_or("void".into(), |ty| ty.to_string());
        format!("{}{result} {}({})", self.convention, self.name, list(args))
    }
}

impl Body<'_> {
    pub fn param(&mut self, param: &Param) -> Val {
        let value = Val::new(param.ty, self.fresh("%p"));
        match param.passing {
            ArgumentStyle::Plain => self.scope.pool.push(value.clone()),
            ArgumentStyle::ByValue | ArgumentStyle::Exclusive => self.scope.add_exclusive(&value),
            ArgumentStyle::ReadOnly => self.scope.read_only.push(value.clone()),
            ArgumentStyle::Result { .. } => {
                self.fill_buffer(&value);
                self.scope.add_exclusive(&value);
                self.result_buffer = Some(value.clone());
            }
        }
        if param.ty == Type::PTR.into() && matches!(param.passing, ArgumentStyle::Plain | ArgumentStyle::Exclusive) {
            self.scope.lasting.push(value.clone());
        }
        value
    }

    /// Calls some earlier function, if there is one and this one has calls left.
    pub fn any_call(&mut self, nesting: u32) {
        if self.callees.is_empty() || self.calls_left == 0 {
            return;
        }
        self.calls_left -= 1;
        let callee = &self.callees[self.below(self.callees.len() as u32) as usize];
        self.guarded_call(callee, nesting);
    }

    /// Catches the callee's failure if nothing else would, and observes its result.
    pub fn guarded_call(&mut self, callee: &Callee, nesting: u32) {
        self.nested(|body| {
            let destination = callee.result.is_none().then(|| body.destination());
            if callee.may_fail && (!body.can_fail() || body.one_in(4)) {
                body.attempt(nesting, |body| body.call(callee, destination.as_ref()));
            } else {
                body.call(callee, destination.as_ref());
            }
            if let Some(destination) = destination {
                body.observe(&destination);
            }
        });
    }

    /// A buffer for a result to end up in.
    fn destination(&mut self) -> Val {
        match self.result_buffer.clone() {
            Some(own) if self.scope.exclusive.contains(&own) && !self.one_in(3) => own,
            _ if self.one_in(3) => self.buffer(),
            _ => {
                let buffer = self.local_buffer();
                self.scope.add_exclusive(&buffer);
                buffer
            }
        }
    }

    /// Writes to `destination` only once the callee has returned, unless a failure would leave it defined.
    fn call(&mut self, callee: &Callee, destination: Option<&Val>) {
        let mut unlent = self.scope.exclusive.clone();
        unlent.shuffle(self.random);
        let mut temporary = None;
        let mut lent = Vec::new();
        for param in &callee.params {
            lent.push(match param.passing {
                ArgumentStyle::Plain | ArgumentStyle::ByValue => None,
                ArgumentStyle::Exclusive | ArgumentStyle::ReadOnly => {
                    Some(unlent.pop().unwrap_or_else(|| self.local_buffer()))
                }
                ArgumentStyle::Result { is_dead_on_unwind } => {
                    let may_be_lost =
                        callee.may_fail && (is_dead_on_unwind || self.palette.escape == Some(Escape::Jump));
                    // Within an attempt, a handler can then see what a failure leaves there.
                    let is_direct = if self.handlers.is_empty() { self.one_in(4) } else { !self.one_in(4) };
                    match unlent.iter().position(|buffer| Some(buffer) == destination) {
                        Some(position) if !may_be_lost && is_direct => Some(unlent.remove(position)),
                        _ => {
                            Some(temporary.insert(self.alloca(format_args!("[{OBJECT_SIZE} x i8], align 16"))).clone())
                        }
                    }
                }
            });
        }
        let is_restricted = unlent.len() < self.scope.exclusive.len();
        unlent.extend(GLOBAL_BUFFERS.map(|name| Val::new(Type::PTR, name)));
        let mut args = Vec::new();
        for (param, buffer) in callee.params.iter().zip(&lent) {
            args.push(match buffer {
                Some(buffer) => buffer.clone(),
                None if is_restricted && param.ty == Type::PTR.into() && param.passing == ArgumentStyle::Plain => {
                    self.pick(&unlent)
                }
                None => self.value(param.ty, 0),
            });
        }

        let marked = if self.one_in(2) { temporary.as_ref() } else { None };
        if let Some(temporary) = marked {
            self.mark_lifetime("start", temporary);
        }
        let result = self.call_or_invoke(callee.result, &callee.applied_to(&args), callee.may_fail);
        if let (Some(temporary), Some(destination)) = (&temporary, destination) {
            self.copy_buffer(destination, temporary);
        }
        if let Some(temporary) = marked {
            self.mark_lifetime("end", temporary);
        }
        for (param, arg) in callee.params.iter().zip(&args) {
            if param.passing == ArgumentStyle::Exclusive {
                self.observe(arg);
            }
        }
        if let Some(result) = result {
            if !self.one_in(8) {
                self.observe(&result);
            }
            self.keep(result);
        }
    }
}
