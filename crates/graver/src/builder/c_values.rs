//! Takes C's values apart for a call or a return, and puts them together again.
//!
//! A struct is its address. Its pieces go through a stack slot that has room for whole registers, and the optimizer
//! removes the slot.

use graver_platform::AbiName;

use super::{Builder, Value};
use crate::c_abi::{self, Lowered, Pieces, Transfer};
use crate::{Access, CType, IntCmp, Type};

/// A `va_list` of any target fits in this many bytes.
const VA_LIST_BYTES: u64 = 32;

/// Where one unnamed argument is, if registers held it.
struct SavedArgument {
    is_in_registers: Value,
    /// The address of each piece.
    places: Vec<Value>,
}

/// # C's variable arguments
impl Builder<'_> {
    /// The address of a new `va_list`, [started](Self::va_start) on the function's unnamed arguments.
    #[track_caller]
    pub fn va_list(&mut self) -> Value {
        let list = self.stack_slot(VA_LIST_BYTES, 8);
        self.va_start(list);
        list
    }

    /// The next argument of a `va_list`, as C's `va_arg` gives it. A struct or a union is the address of a copy.
    #[track_caller]
    pub fn c_va_arg(&mut self, list: Value, ty: &CType) -> Value {
        let checked = self.module.bind_to_target().and_then(|it| c_abi::check_unnamed(ty, &it).map(|()| it.abi));
        let Some(abi) = self.accept(checked) else { return self.poison(Type::PTR) };
        let is_by_address = matches!(c_abi::argument_transfer(ty, abi), Transfer::ByAddress);
        let copy = match abi {
            _ if is_by_address => {
                let original = self.va_arg(list, Type::PTR);
                self.copy_of(ty, original)
            }
            AbiName::Win64 | AbiName::AppleArm64 => {
                let (place, rest) = self.next_on_stack(list, ty, abi);
                self.store(list, rest);
                self.copy_of(ty, place)
            }
            AbiName::SystemV | AbiName::Aapcs64 => self.copy_from_save_area(list, ty, abi),
        };
        self.value_at(ty, copy)
    }

    /// The address of an argument that is next on the stack, and that of the rest. `field` points to the stack.
    #[track_caller]
    fn next_on_stack(&mut self, field: Value, ty: &CType, abi: AbiName) -> (Value, Value) {
        let stack = self.load(Type::PTR, field);
        let align = c_abi::stack_align(ty, abi) as i64;
        let past = self.offset(stack, align - 1);
        let place = self.ptr_mask(past, self.int(Type::I64, -align));
        (place, self.offset(place, ty.size().next_multiple_of(8) as i64))
    }

    /// The address of a copy of the next argument, which registers may have held.
    #[track_caller]
    fn copy_from_save_area(&mut self, list: Value, ty: &CType, abi: AbiName) -> Value {
        let pieces = match (c_abi::argument_transfer(ty, abi), abi) {
            (Transfer::Scalar(Type::F80) | Transfer::InMemory, _) => Pieces::new(),
            (Transfer::Scalar(Type::I128), AbiName::SystemV) => [(0, Type::I64), (8, Type::I64)].into_iter().collect(),
            (Transfer::Scalar(scalar), _) => [(0, scalar)].into_iter().collect(),
            (Transfer::Pieces(pieces), _) => pieces,
            (Transfer::ByAddress, _) => unreachable!("its address is an argument of its own"),
        };
        let (saved, stack_field) = match abi {
            AbiName::SystemV => (self.system_v_registers(list, &pieces), 8),
            AbiName::Aapcs64 => (self.aapcs64_registers(list, &pieces), 0),
            AbiName::Win64 | AbiName::AppleArm64 => unreachable!("their lists have no save area"),
        };

        let stack_field = self.offset(list, stack_field);
        let stack = self.load(Type::PTR, stack_field);
        let (on_stack, rest) = self.next_on_stack(stack_field, ty, abi);
        let rest = self.select(saved.is_in_registers, stack, rest);
        self.store(stack_field, rest);

        let copy = if pieces.is_empty() { self.copy_of(ty, on_stack) } else { self.room_for(ty) };
        for (&(offset, piece), place) in pieces.iter().zip(saved.places) {
            let stack_place = self.offset(on_stack, offset as i64);
            let source = self.select(saved.is_in_registers, place, stack_place);
            let value = self.load_with(piece, source, Access::new().align(1));
            let destination = self.offset(copy, offset as i64);
            self.store(destination, value);
        }
        copy
    }

    /// The list starts with the offsets of the next general and the next vector register, in the area at its byte 16.
    #[track_caller]
    fn system_v_registers(&mut self, list: Value, pieces: &Pieces) -> SavedArgument {
        const STEPS: [i64; 2] = [8, 16];
        const ENDS: [i64; 2] = [48, 176];
        let fields = [list, self.offset(list, 4)];
        let starts = [self.load(Type::I32, fields[0]), self.load(Type::I32, fields[1])];
        let area = self.offset(list, 16);
        let area = self.load(Type::PTR, area);
        let mut ends = starts;
        let mut saved = SavedArgument { is_in_registers: self.bool(!pieces.is_empty()), places: Vec::new() };
        for &(_, piece) in pieces {
            let bank = usize::from(c_abi::is_vector_class(piece));
            saved.places.push(self.index(area, ends[bank], 1));
            ends[bank] = self.add(ends[bank], self.int(Type::I32, STEPS[bank]));
            let fits = self.icmp(IntCmp::Ule, ends[bank], self.int(Type::I32, ENDS[bank]));
            saved.is_in_registers = self.and(saved.is_in_registers, fits);
        }
        for bank in 0..2 {
            let next = self.select(saved.is_in_registers, ends[bank], starts[bank]);
            self.store(fields[bank], next);
        }
        saved
    }

    /// The list has the end of each bank's area, and the next register's offset from that, which is negative.
    #[track_caller]
    fn aapcs64_registers(&mut self, list: Value, pieces: &Pieces) -> SavedArgument {
        let (_, piece) = pieces[0];
        let (top_field, offset_field, step) = match piece {
            _ if c_abi::is_vector_class(piece) => (16, 28, 16),
            Type::I128 => (8, 24, 16),
            _ => (8, 24, 8),
        };
        let (top_field, offset_field) = (self.offset(list, top_field), self.offset(list, offset_field));
        let (top, offset) = (self.load(Type::PTR, top_field), self.load(Type::I32, offset_field));
        let past = self.add(offset, self.int(Type::I32, step - 1));
        let mut offset = self.and(past, self.int(Type::I32, -step));
        let mut places = Vec::new();
        for _ in pieces {
            places.push(self.index(top, offset, 1));
            offset = self.add(offset, self.int(Type::I32, step));
        }
        self.store(offset_field, offset);
        SavedArgument { is_in_registers: self.icmp(IntCmp::Sle, offset, self.int(Type::I32, 0)), places }
    }
}

impl Builder<'_> {
    /// Gives the parameters of a function with a C signature. It runs first in the entry block.
    #[track_caller]
    pub(super) fn receive_c_params(&mut self, lowered: &Lowered) -> Vec<Value> {
        let params: Vec<Value> = self.f.params().iter().map(|&param| self.wrap(param)).collect();
        let has_result_address = matches!(lowered.result, Some((_, Transfer::InMemory)));
        let mut params = params.into_iter().skip(has_result_address.into());
        let mut received = Vec::new();
        for (ty, transfer) in &lowered.params {
            received.push(self.assemble(ty, transfer, &mut params));
        }
        received
    }

    /// Gives what the function returns in registers.
    #[track_caller]
    pub(super) fn send_c_result(&mut self, lowered: &Lowered, results: &[Value]) -> Vec<Value> {
        let mut sent = Vec::new();
        match (&lowered.result, results) {
            (None, []) => {}
            (Some((ty, Transfer::InMemory)), &[result]) => {
                let destination = self.wrap(self.f.params()[0]);
                let source = if ty.scalar().is_some() { self.spilled(ty, result) } else { result };
                self.memmove(destination, source, self.int(Type::I64, ty.size() as i64));
            }
            (Some((ty, transfer)), &[result]) => self.take_apart(ty, transfer, result, &mut sent),
            (result, _) => {
                _ = self.fail(format!("the function has {} results, not {}", result.iter().len(), results.len()))
            }
        }
        sent
    }

    /// Gives the arguments of the lowered signature. The first is the result's address, if it needs one.
    #[track_caller]
    pub(super) fn send_c_args(&mut self, lowered: &Lowered, args: &[Value]) -> Vec<Value> {
        let mut sent = Vec::new();
        if let Some((ty, Transfer::InMemory)) = &lowered.result {
            sent.push(self.room_for(ty));
        }
        if args.len() != lowered.params.len() {
            self.fail(format!("the function takes {} arguments, not {}", lowered.params.len(), args.len()));
        }
        for ((ty, transfer), &arg) in lowered.params.iter().zip(args) {
            self.take_apart(ty, transfer, arg, &mut sent);
        }
        sent
    }

    /// `sent` and `results` are those of the lowered call.
    #[track_caller]
    pub(super) fn receive_c_result(&mut self, lowered: &Lowered, sent: &[Value], results: Vec<Value>) -> Vec<Value> {
        match &lowered.result {
            None => Vec::new(),
            Some((ty, Transfer::InMemory)) => vec![self.value_at(ty, sent[0])],
            Some((ty, transfer)) => vec![self.assemble(ty, transfer, &mut results.into_iter())],
        }
    }

    #[track_caller]
    fn take_apart(&mut self, ty: &CType, transfer: &Transfer, value: Value, sent: &mut Vec<Value>) {
        let (expected, found) = (ty.scalar().unwrap_or(Type::PTR), self.type_of(value));
        if expected != found {
            self.fail(format!("the C signature needs a `{expected}`, not a `{found}`"));
        }
        match transfer {
            Transfer::Scalar(scalar) => sent.push(self.bitcast(value, *scalar)),
            Transfer::ByAddress if ty.scalar().is_some() => sent.push(self.spilled(ty, value)),
            Transfer::InMemory | Transfer::ByAddress => sent.push(self.copy_of(ty, value)),
            Transfer::Pieces(pieces) => {
                let copy = self.copy_of(ty, value);
                for &(offset, piece) in pieces {
                    let place = self.offset(copy, offset as i64);
                    sent.push(self.load(piece, place));
                }
            }
        }
    }

    #[track_caller]
    fn assemble(&mut self, ty: &CType, transfer: &Transfer, values: &mut impl Iterator<Item = Value>) -> Value {
        let mut next = || values.next().expect("the lowered signature has a value for each piece");
        match (transfer, ty.scalar()) {
            (Transfer::Pieces(pieces), _) => {
                let whole = self.room_for(ty);
                for &(offset, _) in pieces {
                    let place = self.offset(whole, offset as i64);
                    self.store(place, next());
                }
                whole
            }
            (Transfer::Scalar(_), Some(scalar)) => self.bitcast(next(), scalar),
            _ => self.value_at(ty, next()),
        }
    }

    /// A struct is its address, and a scalar is loaded.
    #[track_caller]
    fn value_at(&mut self, ty: &CType, address: Value) -> Value {
        match ty.scalar() {
            Some(scalar) => self.load_with(scalar, address, Access::new().align(8)),
            None => address,
        }
    }

    /// The address of a copy of a scalar.
    #[track_caller]
    fn spilled(&mut self, ty: &CType, scalar: Value) -> Value {
        if Some(self.type_of(scalar)) != ty.scalar() {
            self.fail(format!("the C signature has no use for a `{}` here", self.type_of(scalar)));
        }
        let copy = self.room_for(ty);
        self.store(copy, scalar);
        copy
    }

    #[track_caller]
    fn room_for(&mut self, ty: &CType) -> Value {
        self.stack_slot(ty.size().next_multiple_of(8), ty.align().max(16))
    }

    #[track_caller]
    fn copy_of(&mut self, ty: &CType, original: Value) -> Value {
        let copy = self.room_for(ty);
        if !ty.size().is_multiple_of(8) {
            // The last piece is loaded whole, and should hold nothing undefined.
            let last = self.offset(copy, (ty.size() / 8 * 8) as i64);
            self.store(last, self.int(Type::I64, 0));
        }
        self.memcpy(copy, original, self.int(Type::I64, ty.size() as i64));
        copy
    }
}
