//! The frame: its layout, and the instructions that keep variables and values in it.
//!
//! Its start is fixed by the ABI: the resume function, which is null once the coroutine is done; the destroy function;
//! and the promise. A value is stored where it is computed, and loaded where a later part uses it. The ramp loads
//! none, so it is safe from a coroutine that ends, or moves to another thread, before the ramp returns.

use std::cmp::Reverse;

use graver_ir::debug::ExpressionStep;
use graver_ir::{
    Align, Builder, EntitySet, Flags, Function, MemOperand, NodeData, Op, StackShape, SymbolId, Type, Use, Value,
};
use rustc_hash::FxHashMap;

use super::outline::Outline;
use super::parts::{Part, Role, set_use};
use super::{nodes_with, point_of, variables};

/// The offsets of the resume and the destroy function.
pub(super) const FUNCTIONS: [u64; 2] = [0, 8];
pub(super) const HEADER_BYTES: u64 = 16;
const WORD: Align = Align::new(8);

pub(super) struct Frame {
    size: u64,
    align: Align,
    /// The `Alloca`s that move here, and the other values that are saved here.
    variables: Vec<Value>,
    values: Vec<Value>,
    /// The `Alloca`s, here or on the stack, whose lifetimes span a suspension.
    long_lived: Vec<Value>,
    offsets: FxHashMap<Value, u64>,
    /// The offset of the number of the last suspension.
    index: u64,
    /// If the frame needs more alignment than the allocator gives, it lies some way into the memory, whose own address
    /// is kept at this offset.
    allocation: Option<u64>,
}

impl Frame {
    pub fn lay_out(f: &Function, outline: &Outline, parts: &[Part; 3]) -> Frame {
        let later = &parts[Role::Resume as usize..];
        let mut saved = EntitySet::new();
        for &(value, _) in later.iter().flat_map(|part| &part.reloads) {
            saved.insert(value);
        }
        let mut variables = variables::in_frame(f, later, &saved);
        variables.retain(|&variable| Some(variable) != outline.promise);
        let values: Vec<Value> = saved.iter().collect();
        let mut members = [&variables[..], &values].concat();
        members.sort_by_key(|&member| Reverse(slot_shape(f, member).align));
        variables.extend(outline.promise);

        let offsets = FxHashMap::default();
        let long_lived = variables::alive_at_suspensions(f);
        let mut frame = Frame {
            size: HEADER_BYTES,
            align: WORD,
            variables,
            values,
            long_lived,
            offsets,
            index: 0,
            allocation: None,
        };
        for member in outline.promise.into_iter().chain(members) {
            let offset = frame.reserve(slot_shape(f, member));
            frame.offsets.insert(member, offset);
        }
        frame.index = frame.reserve(StackShape::new(4, Align::new(4)));
        // A coroutine that asks for the frame's alignment passes it on to its allocator.
        if frame.align > outline.allocation_align && nodes_with(f, Op::CoroAlign).is_empty() {
            frame.allocation = Some(frame.reserve(StackShape::new(8, WORD)));
        }
        frame
    }

    fn reserve(&mut self, shape: StackShape) -> u64 {
        let offset = self.size.next_multiple_of(shape.align.bytes());
        // Two variables never have one address.
        self.size = offset + shape.size.max(1);
        self.align = self.align.max(shape.align);
        offset
    }

    fn allocated_bytes(&self) -> u64 {
        let slack = if self.allocation.is_some() { self.align.bytes() } else { 0 };
        self.size.next_multiple_of(self.align.bytes()) + slack
    }

    fn load(&self, b: &mut Builder, frame: Value, offset: u64, ty: Type) -> Value {
        let address = b.offset(frame, offset as i64, Flags::INBOUNDS);
        b.load(ty, address, MemOperand::aligned(WORD.at_offset(offset)))
    }

    fn store(&self, b: &mut Builder, frame: Value, offset: u64, value: Value) {
        let address = b.offset(frame, offset as i64, Flags::INBOUNDS);
        b.store(address, value, MemOperand::aligned(WORD.at_offset(offset)));
    }

    pub fn rewrite(&self, part: &mut Part, outline: &Outline, has_debug_info: bool) {
        self.reload_values(part);
        self.save_values(part);
        if has_debug_info {
            self.describe_variables(part);
        }
        if part.role != Role::Ramp {
            self.remove_lifetime_markers(&mut part.f);
        }
        for &variable in &self.variables {
            self.move_variable(part, variable);
        }
        self.record_progress(part, outline);
        self.answer_questions(part);
    }

    /// A later part may use a variable without having run the start of its lifetime.
    fn remove_lifetime_markers(&self, f: &mut Function) {
        for &variable in &self.long_lived {
            let is_marker = |&user: &Value| matches!(f.op(user), Op::LifetimeStart | Op::LifetimeEnd);
            let markers: Vec<Value> = f.users(variable).filter(is_marker).collect();
            for marker in markers {
                f.remove(marker);
            }
        }
    }

    fn reload_values(&self, part: &mut Part) {
        let Part { f, frame, reloads, .. } = part;
        for &(value, slot) in &*reloads {
            let ty = f.ty(value);
            let loaded = self.load(&mut f.before(point_of(f, slot)), *frame, self.offsets[&value], ty);
            set_use(f, slot, loaded);
        }
    }

    fn save_values(&self, part: &mut Part) {
        for &value in &self.values {
            let f = &part.f;
            let node = f.definer(value);
            let is_param = f.op(node) == Op::Param;
            let is_computed_here = if is_param { part.role == Role::Ramp } else { part.holds(node) };
            if !is_computed_here {
                continue;
            }
            let anchor = match f.op(node) {
                _ if is_param || !part.has_frame_in(f.block(node)) => f.terminator(f.block(part.frame)),
                Op::Invoke => f.first_ordinary_node(f.succs(f.block(node))[0].block),
                Op::Phi => f.first_ordinary_node(f.block(node)),
                _ => f.next(node).expect("a terminator"),
            };
            self.store(&mut part.f.before(anchor), part.frame, self.offsets[&value], value);
        }
    }

    /// A debugger finds the variables through a copy of the frame's address on the stack.
    fn describe_variables(&self, part: &mut Part) {
        let f = &mut part.f;
        let known_in = if part.role == Role::Ramp { f.block(part.frame) } else { Function::ENTRY };
        let anchor = f.terminator(known_in);
        let Some(home) = self.variables.first().map(|&variable| f.loc(variable)) else { return };
        let copy = f.add_alloca(StackShape::new(8, WORD), home);
        f.before(anchor).store(copy, part.frame, MemOperand::aligned(WORD));
        for &variable in &self.variables {
            f.move_variables(variable, copy, &[ExpressionStep::Load, ExpressionStep::Add(self.offsets[&variable])]);
        }
    }

    /// Until the frame exists, the variable stays on the stack. What it holds by then is copied.
    fn move_variable(&self, part: &mut Part, variable: Value) {
        let offset = self.offsets[&variable] as i64;
        let mut is_used_early = false;
        let slots: Vec<Use> = part.f.uses(variable).collect();
        for slot in slots {
            let user = part.f.user(slot);
            let block = part.f.use_block(slot);
            if matches!(part.f.op(user), Op::LifetimeStart | Op::LifetimeEnd) {
                part.f.remove(user);
            } else if part.is_reachable(block) && !part.has_frame_in(block) {
                is_used_early = true;
            } else {
                let address = part.f.before(point_of(&part.f, slot)).offset(part.frame, offset, Flags::INBOUNDS);
                set_use(&mut part.f, slot, address);
            }
        }
        let f = &mut part.f;
        if !is_used_early {
            return f.remove(variable);
        }
        let shape = f.stack_shape(variable);
        let bytes = f.constant(Type::I64, shape.size);
        let mut b = f.before(f.terminator(f.block(part.frame)));
        let address = b.offset(part.frame, offset, Flags::INBOUNDS);
        b.node(
            NodeData::memory(Op::MemCopy, Type::VOID, MemOperand::aligned(shape.align)),
            &[address, variable, bytes],
        );
    }

    /// Stores where the coroutine is suspended, and goes on from there.
    fn record_progress(&self, part: &mut Part, outline: &Outline) {
        for (index, suspension) in outline.suspensions.iter().enumerate() {
            self.record(part, suspension.save, Some(index), suspension.is_final);
        }
        // An exception that leaves the coroutine makes it count as suspended at its end.
        let last = outline.suspensions.iter().position(|suspension| suspension.is_final);
        for end in nodes_with(&part.f, Op::CoroEnd) {
            if !part.f.is_zero(part.f.operand(end, 0)) {
                self.record(part, end, last, true);
            }
        }
        if part.role != Role::Ramp {
            let switch = part.f.terminator(Function::ENTRY);
            let index = self.load(&mut part.f.before(switch), part.frame, self.index, Type::I32);
            part.f.set_operand(switch, 0, index);
        }
    }

    fn record(&self, part: &mut Part, anchor: Value, index: Option<usize>, is_done: bool) {
        if !part.holds(anchor) || !part.has_frame_in(part.f.block(anchor)) {
            return;
        }
        let b = &mut part.f.before(anchor);
        if let Some(index) = index {
            let index = b.f.constant(Type::I32, index as u64);
            self.store(b, part.frame, self.index, index);
        }
        if is_done {
            let null = b.f.constant(Type::PTR, 0);
            self.store(b, part.frame, FUNCTIONS[0], null);
        }
    }

    fn answer_questions(&self, part: &mut Part) {
        let f = &mut part.f;
        for node in f.values() {
            let answer = match (f.op(node), self.allocation) {
                (Op::CoroSize, _) => f.constant(Type::I64, self.allocated_bytes()),
                (Op::CoroAlign, _) => f.constant(Type::I64, self.align.bytes()),
                (Op::CoroFree, None) => f.operand(node, 0),
                (Op::CoroFree, Some(offset)) => {
                    let frame = f.operand(node, 0);
                    self.load(&mut f.before(node), frame, offset, Type::PTR)
                }
                _ => continue,
            };
            f.replace(node, answer);
        }
    }

    /// Has the ramp place the frame in its memory, and fill in the header.
    pub fn create(&self, ramp: &mut Part, outline: &Outline, functions: [SymbolId; 2]) {
        let memory = ramp.f.operand(outline.begin, 0);
        let b = &mut ramp.f.before(outline.begin);
        let mut frame = memory;
        if let Some(offset) = self.allocation {
            let address = b.cast(Op::PtrToInt, memory, Type::I64);
            let negated = b.binary_imm(Op::Mul, address, -1);
            let padding = b.binary_imm(Op::And, negated, self.align.bytes() as i64 - 1);
            frame = b.ptr_add(memory, padding, 1, Flags::INBOUNDS);
            self.store(b, frame, offset, memory);
        }
        for (offset, function) in FUNCTIONS.into_iter().zip(functions) {
            let address = b.f.symbol(function, 0);
            self.store(b, frame, offset, address);
        }
        ramp.f.replace(outline.begin, frame);
    }
}

fn slot_shape(f: &Function, member: Value) -> StackShape {
    if f.op(member) == Op::Alloca {
        return f.stack_shape(member);
    }
    let size = u64::from(f.ty(member).store_size());
    StackShape::new(size, Align::new(size.next_power_of_two()).min(WORD))
}
