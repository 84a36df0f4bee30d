//! Turns bytecode into instructions on registers. Each local variable and each entry of the operand stack becomes one
//! register, whatever its width.

use cafebabe::bytecode::{Opcode, PrimitiveArrayType};
use cafebabe::constant_pool::{LiteralConstant, Loadable, ObjectArrayType};
use rustc_hash::FxHashMap;

use super::{
    Binary, BranchRelation, Bytecode, ExceptionHandler, Instruction, LazyLink, Literal, MemberName, MethodBody,
    NamedCallee, Op, liveness,
};
use crate::kind::Kind::{self, Byte, Char, Double, Float, Int, Long, Ref, Short, Void};
use crate::kind::{descriptor_of, signature};

type Decoded<T = ()> = Result<T, &'static str>;

struct Decoder {
    instructions: Vec<Instruction>,
    /// The register of each local variable. Those of the stack follow.
    locals: Vec<usize>,
    stack: Vec<Kind>,
    registers: usize,
    /// The stack at each offset that has been passed or jumped to.
    stacks: FxHashMap<usize, Vec<Kind>>,
    offset: usize,
}

pub fn decode(code: Bytecode, params: &[Kind]) -> Decoded<MethodBody> {
    let mut spare = params.len()..;
    let mut locals = Vec::new();
    for (register, param) in params.iter().enumerate() {
        locals.push(register);
        locals.extend(spare.by_ref().take(usize::from(param.slots() - 1)));
    }
    locals.extend(spare.take(usize::from(code.locals).saturating_sub(locals.len())));
    let stacks = code.handlers.iter().map(|handler| (handler.handler_pc.into(), vec![Ref])).collect();
    let registers = locals.len() + 1;
    let mut decoder = Decoder { instructions: Vec::new(), locals, stack: Vec::new(), registers, stacks, offset: 0 };

    let mut positions = FxHashMap::default();
    let mut opcodes = code.opcodes.iter().peekable();
    while let Some((offset, opcode)) = opcodes.next() {
        if decoder.instructions.last().is_some_and(|last| !last.op.falls_through()) {
            decoder.stack = decoder.stacks.get(offset).cloned().unwrap_or_default();
        }
        decoder.offset = *offset;
        decoder.target(0)?;
        positions.insert(*offset, decoder.instructions.len());
        // A comparison and a test of its result become one branch, unless something jumps between them.
        let test = match opcodes.peek() {
            Some((next_offset, next)) if !decoder.stacks.contains_key(next_offset) => test_of_zero(next),
            _ => None,
        };
        match (comparison(opcode), test) {
            (Some((kind, unordered)), Some((relation, distance))) => {
                let &(test_offset, _) = opcodes.next().expect("it was peeked at");
                decoder.offset = test_offset;
                decoder.branch(kind, relation, unordered, distance)?;
            }
            _ => decoder.opcode(opcode)?,
        }
    }

    let Decoder { mut instructions, locals, registers, offset: last, .. } = decoder;
    let count = instructions.len();
    if instructions.last().is_none_or(|last| last.op.falls_through()) {
        return Err("control falls off its end");
    }
    let position = |offset: usize| positions.get(&offset).copied().ok_or("a jump misses every instruction");
    for target in instructions.iter_mut().flat_map(|instruction| instruction.op.targets_mut()) {
        *target = position(*target)?;
    }
    let mut handlers = Vec::new();
    for handler in code.handlers {
        let end = if usize::from(handler.end_pc) > last { count } else { position(handler.end_pc.into())? };
        handlers.push(ExceptionHandler {
            covers: position(handler.start_pc.into())?..end,
            start: position(handler.handler_pc.into())?,
            class: handler.catch_type.as_ref().map(|name| LazyLink::new(name.to_string())),
        });
    }
    let mut body = MethodBody { instructions, handlers, registers, exception_register: locals.len() };
    liveness::analyze(&mut body);
    let is_given = |(register, &kind): (usize, &Kind)| kind == Void || params.get(register) == Some(&kind);
    if !body.instructions[0].live.iter().enumerate().all(is_given) {
        return Err("a variable is read before it is written");
    }
    Ok(body)
}

/// The kind that is compared, and what a NaN gives.
fn comparison(opcode: &Opcode) -> Option<(Kind, i32)> {
    Some(match opcode {
        Opcode::Lcmp => (Long, 0),
        Opcode::Fcmpl => (Float, -1),
        Opcode::Fcmpg => (Float, 1),
        Opcode::Dcmpl => (Double, -1),
        Opcode::Dcmpg => (Double, 1),
        _ => return None,
    })
}

fn test_of_zero(opcode: &Opcode) -> Option<(BranchRelation, i32)> {
    Some(match *opcode {
        Opcode::Ifeq(distance) => (BranchRelation::Eq, distance),
        Opcode::Ifne(distance) => (BranchRelation::Ne, distance),
        Opcode::Iflt(distance) => (BranchRelation::Lt, distance),
        Opcode::Ifle(distance) => (BranchRelation::Le, distance),
        Opcode::Ifgt(distance) => (BranchRelation::Gt, distance),
        Opcode::Ifge(distance) => (BranchRelation::Ge, distance),
        _ => return None,
    })
}

fn type_name(ty: &ObjectArrayType) -> String {
    match ty {
        ObjectArrayType::ArrayType(descriptor) => descriptor.to_string(),
        ObjectArrayType::BinaryName(name) => name.to_string(),
    }
}

fn field_kind(field: MemberName) -> Kind {
    Kind::of(&field.name_and_type.descriptor).widened()
}

impl Decoder {
    fn opcode(&mut self, opcode: &'static Opcode<'static>) -> Decoded {
        use Binary::*;
        use Opcode::*;
        match *opcode {
            Nop => Ok(()),
            AconstNull => self.constant(Ref, 0),
            IconstM1 => self.int(-1),
            Iconst0 => self.int(0),
            Iconst1 => self.int(1),
            Iconst2 => self.int(2),
            Iconst3 => self.int(3),
            Iconst4 => self.int(4),
            Iconst5 => self.int(5),
            Bipush(value) => self.int(value.into()),
            Sipush(value) => self.int(value.into()),
            Lconst0 => self.constant(Long, 0),
            Lconst1 => self.constant(Long, 1),
            Fconst0 => self.constant(Float, 0),
            Fconst1 => self.constant(Float, 1f32.to_bits().into()),
            Fconst2 => self.constant(Float, 2f32.to_bits().into()),
            Dconst0 => self.constant(Double, 0),
            Dconst1 => self.constant(Double, 1f64.to_bits()),
            Ldc(ref constant) | LdcW(ref constant) | Ldc2W(ref constant) => self.loadable(constant),

            Iload(local) => self.load(local, Int),
            Lload(local) => self.load(local, Long),
            Fload(local) => self.load(local, Float),
            Dload(local) => self.load(local, Double),
            Aload(local) => self.load(local, Ref),
            Istore(local) => self.store(local, Int),
            Lstore(local) => self.store(local, Long),
            Fstore(local) => self.store(local, Float),
            Dstore(local) => self.store(local, Double),
            Astore(local) => self.store(local, Ref),
            Iinc(local, step) => {
                self.load(local, Int)?;
                self.int(step.into())?;
                self.binary(Add, Int)?;
                self.store(local, Int)
            }
            Pop => self.discard(1),
            Pop2 => self.discard(2),
            Dup => self.duplicate(1, 0),
            DupX1 => self.duplicate(1, 1),
            DupX2 => self.duplicate(1, 2),
            Dup2 => self.duplicate(2, 0),
            Dup2X1 => self.duplicate(2, 1),
            Dup2X2 => self.duplicate(2, 2),
            Swap => self.duplicate(1, 1).and_then(|()| self.discard(1)),

            Iadd => self.binary(Add, Int),
            Ladd => self.binary(Add, Long),
            Fadd => self.binary(Add, Float),
            Dadd => self.binary(Add, Double),
            Isub => self.binary(Sub, Int),
            Lsub => self.binary(Sub, Long),
            Fsub => self.binary(Sub, Float),
            Dsub => self.binary(Sub, Double),
            Imul => self.binary(Mul, Int),
            Lmul => self.binary(Mul, Long),
            Fmul => self.binary(Mul, Float),
            Dmul => self.binary(Mul, Double),
            Idiv => self.binary(Div, Int),
            Ldiv => self.binary(Div, Long),
            Fdiv => self.binary(Div, Float),
            Ddiv => self.binary(Div, Double),
            Irem => self.binary(Rem, Int),
            Lrem => self.binary(Rem, Long),
            Frem => self.binary(Rem, Float),
            Drem => self.binary(Rem, Double),
            Iand => self.binary(And, Int),
            Land => self.binary(And, Long),
            Ior => self.binary(Or, Int),
            Lor => self.binary(Or, Long),
            Ixor => self.binary(Xor, Int),
            Lxor => self.binary(Xor, Long),
            Ishl => self.binary(Shl, Int),
            Lshl => self.binary(Shl, Long),
            Ishr => self.binary(Shr, Int),
            Lshr => self.binary(Shr, Long),
            Iushr => self.binary(Ushr, Int),
            Lushr => self.binary(Ushr, Long),
            Ineg => self.emit(Op::Negate, &[Int], Int),
            Lneg => self.emit(Op::Negate, &[Long], Long),
            Fneg => self.emit(Op::Negate, &[Float], Float),
            Dneg => self.emit(Op::Negate, &[Double], Double),
            I2b => self.convert(Int, Byte),
            I2c => self.convert(Int, Char),
            I2s => self.convert(Int, Short),
            I2l => self.convert(Int, Long),
            I2f => self.convert(Int, Float),
            I2d => self.convert(Int, Double),
            L2i => self.convert(Long, Int),
            L2f => self.convert(Long, Float),
            L2d => self.convert(Long, Double),
            F2i => self.convert(Float, Int),
            F2l => self.convert(Float, Long),
            F2d => self.convert(Float, Double),
            D2i => self.convert(Double, Int),
            D2l => self.convert(Double, Long),
            D2f => self.convert(Double, Float),
            Lcmp | Fcmpl | Fcmpg | Dcmpl | Dcmpg => {
                let (kind, unordered) = comparison(opcode).expect("it is one");
                self.emit(Op::Compare(unordered), &[kind, kind], Int)
            }

            Ifeq(_) | Ifne(_) | Iflt(_) | Ifle(_) | Ifgt(_) | Ifge(_) => {
                let (relation, distance) = test_of_zero(opcode).expect("it is one");
                self.branch_on_zero(Int, relation, distance)
            }
            Ifnull(distance) => self.branch_on_zero(Ref, BranchRelation::Eq, distance),
            Ifnonnull(distance) => self.branch_on_zero(Ref, BranchRelation::Ne, distance),
            IfAcmpeq(distance) => self.branch(Ref, BranchRelation::Eq, 0, distance),
            IfAcmpne(distance) => self.branch(Ref, BranchRelation::Ne, 0, distance),
            IfIcmpeq(distance) => self.branch(Int, BranchRelation::Eq, 0, distance),
            IfIcmpne(distance) => self.branch(Int, BranchRelation::Ne, 0, distance),
            IfIcmplt(distance) => self.branch(Int, BranchRelation::Lt, 0, distance),
            IfIcmple(distance) => self.branch(Int, BranchRelation::Le, 0, distance),
            IfIcmpgt(distance) => self.branch(Int, BranchRelation::Gt, 0, distance),
            IfIcmpge(distance) => self.branch(Int, BranchRelation::Ge, 0, distance),
            Goto(distance) => {
                let target = self.target(distance)?;
                self.emit(Op::Jump(target), &[], Void)
            }
            Tableswitch(ref table) => self.switch((table.low..=table.high).zip(table.jumps.clone()), table.default),
            Lookupswitch(ref table) => self.switch(table.match_offsets.iter().copied(), table.default),
            Return => self.emit(Op::Return, &[], Void),
            Ireturn => self.emit(Op::Return, &[Int], Void),
            Lreturn => self.emit(Op::Return, &[Long], Void),
            Freturn => self.emit(Op::Return, &[Float], Void),
            Dreturn => self.emit(Op::Return, &[Double], Void),
            Areturn => self.emit(Op::Return, &[Ref], Void),
            Athrow => self.emit(Op::Throw, &[Ref], Void),

            Getfield(ref field) => self.emit(Op::GetField(LazyLink::new(field)), &[Ref], field_kind(field)),
            Putfield(ref field) => self.emit(Op::PutField(LazyLink::new(field)), &[Ref, field_kind(field)], Void),
            Getstatic(ref field) => self.emit(Op::GetStatic(LazyLink::new(field)), &[], field_kind(field)),
            Putstatic(ref field) => self.emit(Op::PutStatic(LazyLink::new(field)), &[field_kind(field)], Void),
            Baload => self.get_element(Byte),
            Caload => self.get_element(Char),
            Saload => self.get_element(Short),
            Iaload => self.get_element(Int),
            Laload => self.get_element(Long),
            Faload => self.get_element(Float),
            Daload => self.get_element(Double),
            Aaload => self.get_element(Ref),
            Bastore => self.put_element(Byte),
            Castore => self.put_element(Char),
            Sastore => self.put_element(Short),
            Iastore => self.put_element(Int),
            Lastore => self.put_element(Long),
            Fastore => self.put_element(Float),
            Dastore => self.put_element(Double),
            Aastore => self.put_element(Ref),
            Arraylength => self.emit(Op::Length, &[Ref], Int),
            New(ref name) => self.emit(Op::New(LazyLink::new(name.to_string())), &[], Ref),
            Anewarray(ref element) => self.new_array(&descriptor_of(&type_name(element))),
            Newarray(ref element) => self.new_array(match element {
                PrimitiveArrayType::Boolean => "Z",
                PrimitiveArrayType::Byte => "B",
                PrimitiveArrayType::Char => "C",
                PrimitiveArrayType::Short => "S",
                PrimitiveArrayType::Int => "I",
                PrimitiveArrayType::Long => "J",
                PrimitiveArrayType::Float => "F",
                PrimitiveArrayType::Double => "D",
            }),
            Multianewarray(ref ty, depth) => self.emit(
                Op::Call(LazyLink::new(NamedCallee::MultiArray(type_name(ty)))),
                &vec![Int; depth.into()],
                Ref,
            ),
            Checkcast(ref ty) => self.emit(Op::Cast(LazyLink::new(type_name(ty))), &[Ref], Ref),
            Instanceof(ref ty) => self.emit(Op::InstanceOf(LazyLink::new(type_name(ty))), &[Ref], Int),
            // There is one thread, so a lock is always free.
            Monitorenter => self.emit(Op::CheckNull, &[Ref], Void),
            Monitorexit => self.discard(1),

            Invokestatic(ref method) => self.call(NamedCallee::Static(method), &method.name_and_type.descriptor, false),
            Invokespecial(ref method) => {
                self.call(NamedCallee::Special(method), &method.name_and_type.descriptor, true)
            }
            Invokevirtual(ref method) | Invokeinterface(ref method, _) => {
                self.call(NamedCallee::Virtual(method), &method.name_and_type.descriptor, true)
            }
            Invokedynamic(ref site) => self.call(NamedCallee::Dynamic(site), &site.name_and_type.descriptor, false),
            Jsr(_) | Ret(_) => Err("it uses `jsr` or `ret`"),
            Breakpoint | Impdep1 | Impdep2 => Err("it uses a reserved opcode"),
        }
    }

    fn add(&mut self, op: Op, inputs: Vec<(usize, Kind)>, output: Option<(usize, Kind)>) {
        if let Some((register, _)) = output {
            self.registers = self.registers.max(register + 1);
        }
        self.instructions.push(Instruction {
            op,
            inputs,
            output,
            live: Box::default(),
            loop_span: None,
            profile: Default::default(),
        });
    }

    fn pop(&mut self, kinds: &[Kind]) -> Decoded<Vec<(usize, Kind)>> {
        let depth = self.stack.strip_suffix(kinds).ok_or("the stack lacks an instruction's operands")?.len();
        Ok((self.locals.len() + depth..).zip(self.stack.drain(depth..)).collect())
    }

    fn push(&mut self, kind: Kind) -> (usize, Kind) {
        self.stack.push(kind);
        (self.locals.len() + self.stack.len() - 1, kind)
    }

    fn emit(&mut self, op: Op, inputs: &[Kind], output: Kind) -> Decoded {
        let inputs = self.pop(inputs)?;
        let output = if output == Void { None } else { Some(self.push(output)) };
        self.add(op, inputs, output);
        Ok(())
    }

    fn constant(&mut self, kind: Kind, bits: u64) -> Decoded {
        self.emit(Op::Constant(bits), &[], kind)
    }

    fn int(&mut self, value: i32) -> Decoded {
        self.constant(Int, value as u64)
    }

    fn loadable(&mut self, constant: &'static Loadable<'static>) -> Decoded {
        let literal = match constant {
            Loadable::LiteralConstant(constant) => match number(constant) {
                Ok((kind, bits)) => return self.constant(kind, bits),
                Err(text) => Literal::String(text),
            },
            Loadable::ClassInfo(name) => Literal::Class(name),
            _ => return Err("it loads a method handle, a method type or a dynamic constant"),
        };
        self.emit(Op::Literal(LazyLink::new(literal)), &[], Ref)
    }

    fn local(&self, local: u16, kind: Kind) -> Decoded<(usize, Kind)> {
        Ok((*self.locals.get(usize::from(local)).ok_or("a local variable is out of range")?, kind))
    }

    fn load(&mut self, local: u16, kind: Kind) -> Decoded {
        let from = self.local(local, kind)?;
        let to = self.push(kind);
        self.add(Op::Move, vec![from], Some(to));
        Ok(())
    }

    fn store(&mut self, local: u16, kind: Kind) -> Decoded {
        let from = self.pop(&[kind])?;
        let to = self.local(local, kind)?;
        self.add(Op::Move, from, Some(to));
        Ok(())
    }

    /// How many entries lie below the top `slots` slots.
    fn depth_below(&self, slots: u16) -> Decoded<usize> {
        let above = |depth: usize| self.stack[depth..].iter().map(|kind| kind.slots()).sum::<u16>();
        (0..=self.stack.len()).rev().take(5).find(|&depth| above(depth) == slots).ok_or("the stack is split wrongly")
    }

    fn discard(&mut self, slots: u16) -> Decoded {
        self.stack.truncate(self.depth_below(slots)?);
        Ok(())
    }

    /// Inserts a copy of the top `slots` below the `skipped` under them.
    fn duplicate(&mut self, slots: u16, skipped: u16) -> Decoded {
        let first = self.depth_below(slots)?;
        let bottom = self.depth_below(slots + skipped)?;
        let old = self.stack.clone();
        let base = self.locals.len();
        let count = old.len() - first;
        // Raising the entries makes room below them. If none is skipped, the copy is then in place already.
        for depth in (bottom..old.len()).rev() {
            self.copy_register(base + depth, base + depth + count, old[depth]);
        }
        if skipped > 0 {
            for index in 0..count {
                self.copy_register(base + old.len() + index, base + bottom + index, old[first + index]);
            }
        }
        self.stack.splice(bottom..bottom, old[first..].iter().copied());
        Ok(())
    }

    fn copy_register(&mut self, from: usize, to: usize, kind: Kind) {
        self.add(Op::Move, vec![(from, kind)], Some((to, kind)));
    }

    fn binary(&mut self, op: Binary, kind: Kind) -> Decoded {
        let right = if matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr) { Int } else { kind };
        self.emit(Op::Binary(op), &[kind, right], kind)
    }

    fn convert(&mut self, from: Kind, to: Kind) -> Decoded {
        self.emit(Op::Convert(to), &[from], to.widened())
    }

    /// The offset that a jump with the present stack goes to.
    fn target(&mut self, distance: i32) -> Decoded<usize> {
        let offset = self.offset.wrapping_add_signed(distance as isize);
        let is_same = *self.stacks.entry(offset).or_insert_with(|| self.stack.clone()) == self.stack;
        is_same.then_some(offset).ok_or("paths join with different stacks")
    }

    fn branch(&mut self, kind: Kind, relation: BranchRelation, unordered: i32, distance: i32) -> Decoded {
        let inputs = self.pop(&[kind, kind])?;
        let target = self.target(distance)?;
        self.add(Op::Branch { relation, unordered, target }, inputs, None);
        Ok(())
    }

    fn branch_on_zero(&mut self, kind: Kind, relation: BranchRelation, distance: i32) -> Decoded {
        self.constant(kind, 0)?;
        self.branch(kind, relation, 0, distance)
    }

    fn switch(&mut self, cases: impl Iterator<Item = (i32, i32)>, default: i32) -> Decoded {
        let inputs = self.pop(&[Int])?;
        let default = self.target(default)?;
        let cases = cases.map(|(value, distance)| Ok((value, self.target(distance)?))).collect::<Decoded<_>>()?;
        self.add(Op::Switch { cases, default }, inputs, None);
        Ok(())
    }

    fn get_element(&mut self, kind: Kind) -> Decoded {
        self.emit(Op::GetElement(kind), &[Ref, Int], kind.widened())
    }

    fn put_element(&mut self, kind: Kind) -> Decoded {
        self.emit(Op::PutElement(kind), &[Ref, Int, kind.widened()], Void)
    }

    fn new_array(&mut self, element: &str) -> Decoded {
        self.emit(Op::NewArray(LazyLink::new(format!("[{element}"))), &[Int], Ref)
    }

    fn call(&mut self, callee: NamedCallee, descriptor: &str, has_receiver: bool) -> Decoded {
        let (params, result) = signature(descriptor, has_receiver);
        self.emit(Op::Call(LazyLink::new(callee)), &params, result)
    }
}

/// A constant's kind and bits, or else its text.
pub fn number(constant: &LiteralConstant) -> Result<(Kind, u64), Vec<u16>> {
    match *constant {
        LiteralConstant::Integer(value) => Ok((Int, value as u64)),
        LiteralConstant::Long(value) => Ok((Long, value as u64)),
        LiteralConstant::Float(value) => Ok((Float, value.to_bits().into())),
        LiteralConstant::Double(value) => Ok((Double, value.to_bits())),
        LiteralConstant::String(ref text) => Err(text.encode_utf16().collect()),
        // It has a lone surrogate. Each unit is encoded by itself, in one to three bytes.
        LiteralConstant::StringBytes(bytes) => {
            let unit = |bytes: &[u8]| {
                let lead = u16::from(bytes[0]) & (0xff >> bytes[0].leading_ones().min(7));
                bytes[1..].iter().fold(lead, |unit, &byte| unit << 6 | u16::from(byte & 0x3f))
            };
            Err(bytes.chunk_by(|_, next| next & 0xc0 == 0x80).map(unit).collect())
        }
    }
}
