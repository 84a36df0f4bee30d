//! The object model, as functions that graver reasons about by their roles and inlines last; and the way in from the
//! interpreter.

use std::mem::offset_of;

use graver::managed::{Fold, Role};
use graver::{Access, Attribute, Builder, Error, IntCmp, Linkage, Module, Signature, Symbol, Type, Value};

use super::runtime::{ALLOCATE, COPY_ELEMENTS, PERSONALITY, SELECT, THROW};
use crate::heap::{CARD_SHIFT, Heap};
use crate::kind::Kind;
use crate::object::{ELEMENTS, HEADER, LENGTH};
use crate::vm::Thread;

pub const ADAPTER: &str = "enter";
/// The weight of a branch's usual side, where the other's is 1.
pub const USUAL: u32 = 1 << 16;

/// Each compilation starts with a copy of `module`, for which the symbols hold too.
pub struct Operations {
    pub module: Module,
    /// Takes a hub and a size.
    pub new_object: Symbol,
    /// Takes a hub, a length and a size.
    pub new_array: Symbol,
    pub hub_of: Symbol,
    pub length_of: Symbol,
    pub mark_card: Symbol,
    pub select: Symbol,
    pub throw: Symbol,
    pub personality: Symbol,
    /// A function that the collector can't run in. Takes two arrays, each with an index, and a count.
    pub copy_elements: Symbol,
}

pub fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Byte => Type::I8,
        Kind::Char | Kind::Short => Type::I16,
        Kind::Int => Type::I32,
        Kind::Long => Type::I64,
        Kind::Float => Type::F32,
        Kind::Double => Type::F64,
        Kind::Ref => Type::REF,
        Kind::Void => unreachable!("there is no such value"),
    }
}

/// The first parameter is the address of the `Method` or, for a loop, of the interpreter's registers.
pub fn signature(params: &[Kind], result: Kind) -> Signature {
    let params: Vec<Type> = [Type::PTR].into_iter().chain(params.iter().map(|&kind| type_of(kind))).collect();
    Signature::new(&params, (result != Kind::Void).then(|| type_of(result)).as_slice())
}

/// The address of a field of the [`Thread`], and how to access it.
pub fn thread_field(b: &mut Builder, offset: usize) -> (Value, Access) {
    let thread = b.thread();
    let address = b.offset(thread, offset as i64);
    let access = Access::new().class(b.alias_class("thread"));
    (address, access)
}

impl Operations {
    pub fn new(heap: &Heap) -> Result<Operations, Error> {
        let hub = Type::PTR;
        let reference = Type::REF;
        let int = Type::I32;
        let size = Type::I64;
        let mut module = Module::new();
        let mut import = |name, params: &[Type], results: &[Type], attributes: &[Attribute]| {
            let function = module.declare_function(name, &Signature::new(params, results))?;
            for &attribute in attributes {
                module.add_attribute(function, attribute)?;
            }
            Ok::<Symbol, Error>(function)
        };
        let allocate = import(ALLOCATE, &[hub, int], &[reference], &[Attribute::Cold])?;
        let select = import(SELECT, &[hub, size], &[Type::PTR], &[Attribute::Cold, Attribute::NoSafepoint])?;
        let throw = import(THROW, &[reference], &[], &[Attribute::NoReturn])?;
        let personality = import(PERSONALITY, &[], &[], &[])?;
        let copy_params = [reference, int, reference, int, int];
        let copy_elements = import(COPY_ELEMENTS, &copy_params, &[int], &[Attribute::NoSafepoint])?;

        let mut define = |name, role, params: &[Type], results: &[Type], body: &dyn Fn(&mut Builder)| {
            let function = module.declare_function(name, &Signature::new(params, results))?;
            module.set_linkage(function, Linkage::Internal)?;
            module.set_role(function, role)?;
            let mut b = module.define(function);
            body(&mut b);
            b.finish().map(|()| function)
        };
        let allocation = |header| Role::Allocate { header_bytes: header as u32 };
        let new_object = define("new_object", allocation(HEADER), &[hub, size], &[reference], &|b| {
            let size = b.param(1);
            bump(b, size, None, allocate);
        })?;
        let new_array = define("new_array", allocation(ELEMENTS), &[hub, int, size], &[reference], &|b| {
            let length = b.param(1);
            let size = b.param(2);
            bump(b, size, Some(length), allocate);
        })?;
        let hub_of = define("hub_of", Role::Pure, &[reference], &[hub], &|b| {
            let object = b.param(0);
            let hub = b.load_with(hub, object, Access::new().invariant());
            b.ret(&[hub]);
        })?;
        let length_of = define("length_of", Role::Pure, &[reference], &[int], &|b| {
            let array = b.param(0);
            let address = b.offset(array, LENGTH as i64);
            let length = b.load_with(int, address, Access::new().invariant().non_negative());
            b.ret(&[length]);
        })?;
        let mark_card = define("mark_card", Role::OldBarrier, &[reference], &[], &|b| {
            let object = b.param(0);
            let shift = b.int(size, CARD_SHIFT.into());
            let cards = b.int(hub, heap.cards as i64);
            let address = b.ptrtoint(object, size);
            let index = b.lshr(address, shift);
            let card = b.index(cards, index, 1);
            let one = b.int(Type::I8, 1);
            let class = b.alias_class("card");
            b.store_with(card, one, Access::new().class(class));
            b.ret(&[]);
        })?;
        module.add_fold(hub_of, new_object, Fold::Argument(0))?;
        module.add_fold(hub_of, new_array, Fold::Argument(0))?;
        module.add_fold(length_of, new_array, Fold::Argument(1))?;
        Ok(Operations {
            module,
            new_object,
            new_array,
            hub_of,
            length_of,
            mark_card,
            select,
            throw,
            personality,
            copy_elements,
        })
    }
}

/// Allocates in the part of the nursery that has been cleared, or else asks the runtime.
fn bump(b: &mut Builder, size: Value, length: Option<Value>, allocate: Symbol) {
    let (top_at, access) = thread_field(b, offset_of!(Thread, top));
    let (limit_at, _) = thread_field(b, offset_of!(Thread, limit));
    let top = b.load_with(Type::I64, top_at, access);
    let limit = b.load_with(Type::I64, limit_at, access);
    let hub = b.param(0);
    let end = b.add(top, size);
    let fast = b.block();
    let slow = b.block();
    let fits = b.icmp(IntCmp::Ule, end, limit);
    b.weighted_branch(fits, (fast, USUAL), (slow, 1));

    b.switch_to(fast);
    b.store_with(top_at, end, access);
    let object = b.inttoptr(top, Type::REF);
    let header = Access::new().class(b.alias_class("header"));
    b.store_with(object, hub, header);
    if let Some(length) = length {
        let address = b.offset(object, LENGTH as i64);
        b.store_with(address, length, header);
    }
    b.ret(&[object]);

    b.switch_to(slow);
    let length = length.unwrap_or_else(|| b.int(Type::I32, 0));
    let object = b.call(allocate, &[hub, length]);
    b.ret(&object);
}

/// An [`Adapter`](super::Adapter). It leaves the result or the exception in the thread.
pub fn adapter(params: &[Kind], result: Kind) -> Result<Module, Error> {
    let mut module = Module::new();
    let personality = module.declare_function(PERSONALITY, &Signature::new(&[], &[]))?;
    let adapter = module.declare_function(ADAPTER, &Signature::new(&[Type::PTR; 4], &[]))?;
    module.add_attribute(adapter, Attribute::SetsThread)?;
    let mut b = module.define(adapter);
    let code = b.param(1);
    let mut args = vec![b.param(2)];
    let memory = b.param(3);
    let handler = b.block();
    for (index, &kind) in (0..).zip(params) {
        let address = b.offset(memory, 8 * index);
        args.push(b.load(type_of(kind), address));
    }
    let thread = b.param(0);
    let place = b.offset(thread, offset_of!(Thread, result) as i64);
    for value in b.invoke((code, &signature(params, result)), &args, handler) {
        b.store(place, value);
    }
    b.ret(&[]);
    b.switch_to(handler);
    b.landing_pad(personality, &[None]);
    b.ret(&[]);
    b.finish().map(|()| module)
}
