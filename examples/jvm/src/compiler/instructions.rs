//! Translates single instructions: arithmetic, objects and arrays.

use std::mem::offset_of;

use graver::{Access, FloatCmp, IntCmp, Type, Value};

use super::flow::{TrackedValue, Translated, Translator};
use super::operations::{USUAL, type_of};
use crate::class::{Class, ClassState, Field, Hub, ObjectLayout};
use crate::code::{Binary, BranchRelation, ClassLink, Instruction, Op};
use crate::kind::Kind;
use crate::loader::OBJECT;
use crate::object::{self, ELEMENTS};

impl Translator<'_> {
    /// Gives the instruction's output.
    pub fn instruction(
        &mut self,
        instruction: &'static Instruction,
        inputs: &[TrackedValue],
    ) -> Translated<Option<TrackedValue>> {
        let value = |index: usize| inputs[index].value;
        let kind = || instruction.inputs[0].1;
        let output = || type_of(instruction.output.expect("it has one").1);
        let result = match instruction.op {
            Op::Constant(bits) => self.b.bits(output(), &[bits]),
            Op::Literal(ref link) => {
                let root = self.resolved(link.get())?;
                return Ok(Some(self.constant_object(root)));
            }
            Op::Move => return Ok(Some(inputs[0])),
            Op::Negate if kind().is_float() => self.b.fneg(value(0)),
            Op::Negate => self.negate(value(0)),
            Op::Convert(to) => self.convert(value(0), kind(), to),
            Op::Binary(op) if kind().is_float() => self.float_binary(op, value(0), value(1)),
            Op::Binary(op @ (Binary::Div | Binary::Rem)) => return self.divide(op, value(0), value(1)),
            Op::Binary(op) => self.integer_binary(op, kind(), value(0), value(1)),
            Op::Compare(unordered) => {
                let [above, below] = [BranchRelation::Gt, BranchRelation::Lt].map(|relation| {
                    let holds = self.compare(relation, unordered, kind(), value(0), value(1));
                    self.b.zext(holds, Type::I32)
                });
                self.b.sub(above, below)
            }

            Op::Branch { relation, unordered, target } => {
                let condition = self.compare(relation, unordered, kind(), value(0), value(1));
                return self.branch(condition, target);
            }
            Op::Jump(target) => return self.go_to(target),
            Op::Switch { .. } => return self.switch(value(0), &instruction.op),
            Op::Return => return self.leave(inputs.first().copied()),
            Op::Throw => {
                let exception = self.check_null(inputs[0]);
                return self.throw(exception);
            }
            Op::Call(ref link) => {
                let target = self.resolved(link.get())?;
                return self.call(target, inputs);
            }

            Op::CheckNull => self.check_null(inputs[0]).value,
            Op::GetField(ref link) | Op::PutField(ref link) => {
                let field = self.resolved(link.get())?;
                self.check_null(inputs[0]);
                let address = self.b.offset(value(0), field.place as i64);
                let access = self.access_of(field);
                return Ok(self.access(Some(value(0)), address, field.kind, access, inputs.get(1)));
            }
            Op::GetStatic(ref link) | Op::PutStatic(ref link) => {
                let field = self.resolved(link.get())?;
                self.require_initialized(field.class)?;
                return Ok(self.static_field(field, inputs.first()));
            }
            Op::GetElement(kind) | Op::PutElement(kind) => return Ok(self.element(kind, inputs)),
            Op::Length => self.length(inputs[0]),
            Op::New(ref link) | Op::NewArray(ref link) => return self.allocate(link, inputs.first()).map(Some),
            Op::Cast(ref link) | Op::InstanceOf(ref link) => return self.test_type(instruction, link, inputs[0]),
        };
        Ok(Some(result.into()))
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.b.int(Type::I32, value.into())
    }

    pub fn address(&mut self, address: u64) -> Value {
        self.b.int(Type::PTR, address as i64)
    }

    pub fn not(&mut self, condition: Value) -> Value {
        let one = self.b.int(Type::BOOL, 1);
        self.b.xor(condition, one)
    }

    /// A constant of the same type as `other`.
    fn like(&mut self, other: Value, constant: i64) -> Value {
        let ty = self.b.type_of(other);
        self.b.int(ty, constant)
    }

    pub fn compare_with_zero(&mut self, comparison: IntCmp, x: Value) -> Value {
        let zero = self.like(x, 0);
        self.b.icmp(comparison, x, zero)
    }

    fn compare(&mut self, relation: BranchRelation, unordered: i32, kind: Kind, x: Value, y: Value) -> Value {
        let (integers, without_nan, with_nan) = match relation {
            BranchRelation::Eq => (IntCmp::Eq, FloatCmp::Oeq, FloatCmp::Ueq),
            BranchRelation::Ne => (IntCmp::Ne, FloatCmp::One, FloatCmp::Une),
            BranchRelation::Lt => (IntCmp::Slt, FloatCmp::Olt, FloatCmp::Ult),
            BranchRelation::Le => (IntCmp::Sle, FloatCmp::Ole, FloatCmp::Ule),
            BranchRelation::Gt => (IntCmp::Sgt, FloatCmp::Ogt, FloatCmp::Ugt),
            BranchRelation::Ge => (IntCmp::Sge, FloatCmp::Oge, FloatCmp::Uge),
        };
        if kind.is_float() {
            self.b.fcmp(if relation.holds(unordered) { with_nan } else { without_nan }, x, y)
        } else {
            self.b.icmp(integers, x, y)
        }
    }

    fn negate(&mut self, x: Value) -> Value {
        let zero = self.like(x, 0);
        self.b.sub(zero, x)
    }

    fn float_binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        match op {
            Binary::Add => self.b.fadd(x, y),
            Binary::Sub => self.b.fsub(x, y),
            Binary::Mul => self.b.fmul(x, y),
            Binary::Div => self.b.fdiv(x, y),
            _ => self.b.frem(x, y),
        }
    }

    fn integer_binary(&mut self, op: Binary, kind: Kind, x: Value, mut y: Value) -> Value {
        if matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr) {
            let mask = self.int(8 * kind.size() as i32 - 1);
            y = self.b.and(y, mask);
            y = self.convert(y, Kind::Int, kind);
        }
        match op {
            Binary::Add => self.b.add(x, y),
            Binary::Sub => self.b.sub(x, y),
            Binary::Mul => self.b.mul(x, y),
            Binary::Div => self.b.sdiv(x, y),
            Binary::Rem => self.b.srem(x, y),
            Binary::And => self.b.and(x, y),
            Binary::Or => self.b.or(x, y),
            Binary::Xor => self.b.xor(x, y),
            Binary::Shl => self.b.shl(x, y),
            Binary::Shr => self.b.ashr(x, y),
            Binary::Ushr => self.b.lshr(x, y),
        }
    }

    /// Dividing the least integer by -1 wraps in Java, and is undefined in graver.
    fn divide(&mut self, op: Binary, x: Value, y: Value) -> Translated<Option<TrackedValue>> {
        let is_allowed = self.compare_with_zero(IntCmp::Ne, y);
        let minus_one = self.like(y, -1);
        self.check(is_allowed, "divisionByZero", &[]);
        let is_special = self.b.icmp(IntCmp::Eq, y, minus_one);
        let special = self.fork(is_special, [1, USUAL.into()], |t| {
            Ok(Some(if op == Binary::Div { t.negate(x) } else { t.like(x, 0) }.into()))
        });
        let usual = self.integer_binary(op, Kind::Void, x, y);
        self.rejoin(special, Ok(Some(usual.into())))
    }

    /// Either kind may be narrower than a register; the result never is.
    fn convert(&mut self, x: Value, from: Kind, to: Kind) -> Value {
        let ty = type_of(to);
        let is_wider = to.size() > from.size();
        let converted = match (from.is_float(), to.is_float()) {
            _ if from == to => return x,
            (true, true) if is_wider => self.b.fpext(x, ty),
            (true, true) => self.b.fptrunc(x, ty),
            (true, false) => self.b.fptosi_sat(x, ty),
            (false, true) => self.b.sitofp(x, ty),
            (false, false) if from == Kind::Char => self.b.zext(x, ty),
            (false, false) if is_wider => self.b.sext(x, ty),
            (false, false) => self.b.trunc(x, ty),
        };
        self.convert(converted, to, to.widened())
    }

    fn access_of(&mut self, field: &Field) -> Access {
        Access::new().class(self.b.alias_class(&format!("{}.{}", field.class.name, field.name)))
    }

    /// Stores `stored` if there is one, and else loads.
    fn access(
        &mut self,
        object: Option<Value>,
        address: Value,
        kind: Kind,
        access: Access,
        stored: Option<&TrackedValue>,
    ) -> Option<TrackedValue> {
        let Some(&TrackedValue { value, .. }) = stored else {
            let loaded = self.b.load_with(type_of(kind), address, access);
            return Some(self.convert(loaded, kind, kind.widened()).into());
        };
        let value = if kind == kind.widened() { value } else { self.b.trunc(value, type_of(kind)) };
        self.b.store_with(address, value, access);
        if let Some(object) = object
            && kind == Kind::Ref
            && value != self.b.int(Type::REF, 0)
        {
            self.b.call(self.operations.mark_card, &[object]);
        }
        None
    }

    fn static_field(&mut self, field: &Field, stored: Option<&TrackedValue>) -> Option<TrackedValue> {
        if field.is_final && stored.is_none() && field.class.state.get() == ClassState::Initialized {
            return Some(match object::load(field.place, field.kind) {
                1.. if field.kind == Kind::Ref => self.constant_object(field.place),
                bits => self.b.bits(type_of(field.kind.widened()), &[bits]).into(),
            });
        }
        let address = self.address(field.place);
        let access = self.access_of(field);
        self.access(None, address, field.kind, access, stored)
    }

    /// The object that a root will always hold, though it may move.
    fn constant_object(&mut self, root: u64) -> TrackedValue {
        let address = self.address(root);
        let object = object::read(root);
        let value = self.b.load_with(Type::REF, address, Access::new().invariant());
        let class = object::class_of(object);
        if let ObjectLayout::Array { .. } = class.layout {
            self.lengths.insert(value, object::length(object));
        }
        TrackedValue { value, is_non_null: true, class: Some(class) }
    }

    fn length(&mut self, array: TrackedValue) -> Value {
        self.check_null(array);
        match self.lengths.get(&array.value) {
            Some(&length) => self.int(length as i32),
            None => self.b.call(self.operations.length_of, &[array.value])[0],
        }
    }

    /// The inputs are an array, an index, and what to store if anything.
    fn element(&mut self, kind: Kind, inputs: &[TrackedValue]) -> Option<TrackedValue> {
        let array = self.check_null(inputs[0]);
        let index = inputs[1].value;
        let stored = inputs.get(2);
        let length = self.length(array);
        let is_inside = self.b.icmp(IntCmp::Ult, index, length);
        self.check(is_inside, "outOfBounds", &[index.into(), length.into()]);
        if let Some(&stored) = stored
            && kind == Kind::Ref
            && stored.value != self.b.int(Type::REF, 0)
        {
            self.check_element(array, stored);
        }
        let first = self.b.offset(array.value, ELEMENTS as i64);
        let index = self.b.zext(index, Type::I64);
        let address = self.b.index(first, index, kind.size());
        let access = Access::new().class(self.b.alias_class(&format!("{kind:?}[]")));
        self.access(Some(array.value), address, kind, access, stored)
    }

    fn check_element(&mut self, array: TrackedValue, stored: TrackedValue) {
        let array = self.guess_class(array);
        let element = array.class.and_then(|class| match class.layout {
            ObjectLayout::Array { element, .. } => element,
            ObjectLayout::Instance { .. } => None,
        });
        if element.is_none_or(|element| element.name != OBJECT) {
            _ = self.unless_null(stored, None, |t, stored| {
                let fits = if let Some(element) = element {
                    t.is_instance(stored, element)
                } else {
                    let hub = t.hub_of(array);
                    let address = t.b.offset(hub, offset_of!(Hub, element) as i64);
                    let number = t.b.load_with(Type::I64, address, Access::new().invariant());
                    t.is_instance_of_number(stored, number)
                };
                t.check(fits, "wrongElement", &[stored]);
                Ok(None)
            });
        }
    }

    /// Gives what `action` does, or `otherwise` for null.
    fn unless_null(
        &mut self,
        object: TrackedValue,
        otherwise: Option<TrackedValue>,
        action: impl FnOnce(&mut Self, TrackedValue) -> Translated<Option<TrackedValue>>,
    ) -> Translated<Option<TrackedValue>> {
        if object.is_non_null {
            return action(self, object);
        }
        let is_object = self.compare_with_zero(IntCmp::Ne, object.value);
        let path = self.fork(is_object, [4, 1], |t| action(t, TrackedValue { is_non_null: true, ..object }));
        self.rejoin(path, Ok(otherwise))
    }

    fn test_type(
        &mut self,
        instruction: &Instruction,
        link: &ClassLink,
        mut object: TrackedValue,
    ) -> Translated<Option<TrackedValue>> {
        if !instruction.profile.has_seen_null.get() {
            object = self.guard_non_null(object);
        }
        let is_cast = matches!(instruction.op, Op::Cast(_));
        let for_null = if is_cast { object } else { self.int(0).into() };
        self.unless_null(object, Some(for_null), |t, object| {
            let class = t.resolved(link.get())?;
            let object = if is_cast { t.guess_class(object) } else { object };
            let fits = t.is_instance(object, class);
            if !is_cast {
                return Ok(Some(t.b.zext(fits, Type::I32).into()));
            }
            let mirror = t.constant_object(class.hub.mirror.as_ptr().expose_provenance() as u64);
            t.check(fits, "wrongClass", &[object, mirror]);
            Ok(Some(TrackedValue { class: object.class.or(class.is_final().then_some(class)), ..object }))
        })
    }

    fn allocate(&mut self, link: &ClassLink, length: Option<&TrackedValue>) -> Translated<TrackedValue> {
        let class: &Class = self.resolved(link.get())?;
        self.require_initialized(class)?;
        let hub = self.address(class.address());
        let object = if let (Some(&length), &ObjectLayout::Array { kind, .. }) = (length, &class.layout) {
            let is_allowed = self.compare_with_zero(IntCmp::Sge, length.value);
            self.check(is_allowed, "negativeSize", &[length]);
            let [stride, padded, mask] = [kind.size(), ELEMENTS + 7, !7].map(|it| self.b.int(Type::I64, it as i64));
            let count = self.b.zext(length.value, Type::I64);
            let bytes = self.b.mul(count, stride);
            let bytes = self.b.add(bytes, padded);
            let size = self.b.and(bytes, mask);
            self.b.call(self.operations.new_array, &[hub, length.value, size])
        } else {
            let size = self.b.int(Type::I64, object::size(class, || 0) as i64);
            self.b.call(self.operations.new_object, &[hub, size])
        };
        self.summary.barriers += 1;
        Ok(TrackedValue { value: object[0], is_non_null: true, class: Some(class) })
    }
}
