//! A function's blocks, and the instructions that are not written as calls.
//!
//! A node with several results prints as one struct, `%vN.all`, and an `extractvalue` for each result that is used.

use std::fmt::{Display, from_fn};

use graver_ir::analysis::BlockOrder;
use graver_ir::{
    Anchor, Block, EntityRef, Flags, FnAttrs, Function, MemOperand, Op, Ordering, Props, StackContents, StackShape,
    SymbolId, Type, Value,
};
use rustc_hash::FxHashMap;

use super::attributes::{flags, result_type};
use super::debug::BodyPlaces;
use super::{ModulePrinter, emit, list, when};

pub(super) struct FunctionPrinter<'a, 'm> {
    pub context: &'a mut ModulePrinter<'m>,
    pub f: &'a Function,
    value_numbers: Vec<u32>,
    block_numbers: Vec<u32>,
    /// The last `asm goto` of each block that has one. The rest of the block has a name of its own.
    last_asm_gotos: FxHashMap<Block, Value>,
    pub places: Option<BodyPlaces>,
}

fn last_asm_gotos(f: &Function) -> FxHashMap<Block, Value> {
    let nodes = f.blocks().flat_map(|block| f.nodes(block));
    let asm_gotos = nodes.filter(|&node| f.op(node) == Op::Asm && f.label_flags(node).next().is_some());
    asm_gotos.map(|node| (f.block(node), node)).collect()
}

impl<'a, 'm> FunctionPrinter<'a, 'm> {
    /// Values and blocks start with the numbers that the graph has for them.
    fn new(context: &'a mut ModulePrinter<'m>, f: &'a Function) -> FunctionPrinter<'a, 'm> {
        FunctionPrinter {
            context,
            f,
            value_numbers: (0..f.value_count() as u32).collect(),
            block_numbers: (0..f.block_count() as u32).collect(),
            last_asm_gotos: last_asm_gotos(f),
            places: None,
        }
    }

    pub fn write(context: &mut ModulePrinter<'_>, out: &mut String, symbol: SymbolId, f: &Function) {
        context.forget_scopes();
        let mut order = BlockOrder::default();
        order.compute(f);
        let blocks = order.with_unreachable(f);
        let mut printer = FunctionPrinter::new(context, f);
        let results = blocks.iter().flat_map(|&block| f.nodes(block)).flat_map(|node| f.results(node));
        let values = f.params().iter().copied().chain(results);
        for (value, number) in values.zip(0..) {
            printer.value_numbers[value.index()] = number;
        }
        for (block, number) in blocks.iter().zip(0..) {
            printer.block_numbers[block.index()] = number;
        }
        let names: Vec<String> = f.params().iter().map(|&param| printer.value(param).to_string()).collect();
        printer.context.write_header(out, symbol, &f.signature, f.attrs, Some(&names));
        if let Some(count) = f.entry_count {
            emit!(*out, " !prof !{{!\"function_entry_count\", i64 {count}}}");
        }
        printer.places = printer.context.debug_printer().and_then(|mut debug| debug.start_body(out, f));
        out.push_str(" {\n");
        for block in blocks {
            printer.write_block(out, block);
        }
        out.push_str("}\n");
    }

    pub fn each_instruction(context: &mut ModulePrinter<'_>, f: &Function, mut take: impl FnMut(Value, &str)) {
        let mut printer = FunctionPrinter::new(context, f);
        let mut text = String::new();
        for node in f.blocks().flat_map(|block| f.nodes(block)) {
            text.clear();
            printer.write_node(&mut text, node);
            printer.write_extractions(&mut text, node);
            take(node, &text);
        }
    }

    pub fn value(&self, value: Value) -> impl Display {
        from_fn(move |out| match self.f.op(value) {
            op if op.is_constant() => self.context.write_constant(out, self.f, value),
            Op::Removed => write!(out, "%removed{}", value.index()),
            _ => write!(out, "%v{}", self.value_numbers[value.index()]),
        })
    }

    pub fn typed(&self, value: Value) -> impl Display {
        from_fn(move |out| write!(out, "{} {}", self.f.ty(value), self.value(value)))
    }

    fn block(&self, block: Block) -> impl Display {
        from_fn(move |out| match self.f.label(block) {
            Some(label) => write!(out, "label{}", label.index()),
            None => write!(out, "b{}", self.block_numbers[block.index()]),
        })
    }

    /// What a phi calls a predecessor.
    fn block_end(&self, block: Block) -> impl Display {
        from_fn(move |out| match self.last_asm_gotos.get(&block) {
            Some(&statement) => write!(out, "{}.next", self.value(statement)),
            None => write!(out, "%{}", self.block(block)),
        })
    }

    pub fn successor(&self, node: Value, index: usize) -> impl Display {
        from_fn(move |out| match self.f.succs(self.f.block(node)).get(index) {
            Some(succ) => write!(out, "label %{}", self.block(succ.block)),
            None => out.write_str("label %missing"),
        })
    }

    pub fn result_types(&self, node: Value) -> Vec<Type> {
        self.f.results(node).map(|result| self.f.ty(result)).collect()
    }

    fn write_block(&mut self, out: &mut String, block: Block) {
        let f = self.f;
        emit!(*out, "{}:\n", self.block(block));
        // An `invoke`'s results are taken apart where it returns to, after the phis.
        let returns_here = f.preds(block).first().filter(|pred| pred.succ_index == 0);
        let mut invoke = returns_here.and_then(|pred| f.last_node(pred.block)).filter(|&last| f.op(last) == Op::Invoke);
        let mut anchors = vec![Anchor::Start(block)];
        for node in f.nodes(block) {
            if f.op(node) != Op::Phi
                && let Some(invoke) = invoke.take()
            {
                self.write_extractions(out, invoke);
            }
            if !matches!(f.op(node), Op::Phi | Op::LandingPad) {
                anchors.drain(..).for_each(|anchor| self.write_records(out, anchor));
            }
            anchors.push(Anchor::After(node));
            if self.label_count(node) > 0 {
                self.write_asm_goto(out, node);
                continue;
            }
            self.write_node(out, node);
            if f.op(node) != Op::Invoke {
                self.write_extractions(out, node);
            }
        }
    }

    /// Whether one of several results gets a name. Nothing may come between a `musttail` call and its `ret`.
    pub fn is_extracted(&self, result: Value) -> bool {
        let f = self.f;
        let node = f.definer(result);
        f.has_uses(result) && !(f.op(node) == Op::Call && f.call_site(node).attrs.contains(FnAttrs::MUST_TAIL))
    }

    fn write_extractions(&self, out: &mut String, node: Value) {
        let f = self.f;
        if f.result_count(node) < 2 {
            return;
        }
        for (index, result) in f.results(node).enumerate().filter(|&(_, result)| self.is_extracted(result)) {
            let types = self.result_types(node);
            let whole = self.value(node);
            emit!(*out, "  {} = extractvalue {} {whole}.all, {index}\n", self.value(result), result_type(&types));
        }
    }

    fn write_node(&mut self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        if matches!(op, Op::Return | Op::Resume) {
            self.write_exit(out, node);
            self.write_place(out, node);
            return out.push('\n');
        }
        out.push_str("  ");
        if f.result_count(node) > 0 {
            emit!(*out, "{}{} = ", self.value(node), when(f.result_count(node) > 1, ".all"));
        }
        match op {
            _ if op.is_call() => self.write_call(out, node),
            _ if op.has(Props::INTRINSIC | Props::GRAVER) => self.write_intrinsic(out, node),
            _ if op.is_terminator() => self.write_branch(out, node),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Fence => self.write_access(out, node),
            Op::LandingPad => self.write_landing_pad(out, node),
            _ => self.write_operation(out, node),
        }
        self.context.write_scopes(out, f.scopes(node));
        let weights = f.succs(f.block(node)).iter().map(|succ| succ.weight);
        if op.is_terminator() && weights.len() > 1 && weights.clone().any(|weight| weight != 0) {
            out.push_str(", !prof !{!\"branch_weights\"");
            for weight in weights {
                emit!(*out, ", i32 {weight}");
            }
            out.push('}');
        }
        out.push_str(when(f.flags(node).contains(Flags::IMPLICIT), ", !make.implicit !{}"));
        self.write_place(out, node);
        out.push('\n');
    }

    /// LLVM takes fast-math flags only where the result is a floating-point number.
    pub fn flags(&self, node: Value) -> impl Display {
        let f = self.f;
        let op = f.op(node);
        let is_float = op == Op::FCmp || f.ty(node).is_float() && f.results(node).all(|it| f.ty(it) == f.ty(node));
        flags(op, if is_float { f.flags(node) } else { f.flags(node) - Flags::FAST })
    }

    fn write_operation(&self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        let ty = f.ty(node);
        let typed = list(f.operands(node).iter().map(|&operand| self.typed(operand)));
        emit!(*out, "{}{} ", if op == Op::Opaque { "bitcast" } else { op.name() }, self.flags(node));
        match (op, f.operands(node)) {
            (Op::Phi, operands) => {
                let mut entries: Vec<_> = operands.iter().zip(f.preds(f.block(node))).collect();
                entries.sort_by_key(|(_, pred)| self.block_numbers[pred.block.index()]);
                let entries = entries.iter().map(|&(&value, pred)| {
                    from_fn(move |out| write!(out, "[ {}, {} ]", self.value(value), self.block_end(pred.block)))
                });
                emit!(*out, "{ty} {}", list(entries));
            }
            (Op::Alloca | Op::DynAlloca, count) => {
                let shape = f.stack_shape(node);
                let comma = when(!count.is_empty(), ", ");
                emit!(*out, "{}{comma}{typed}, align {}", stack_type(shape), shape.align.bytes());
            }
            (Op::PtrAdd, _) if f.scale(node) == 1 => emit!(*out, "i8, {typed}"),
            (Op::PtrAdd, _) => emit!(*out, "[{} x i8], {typed}", f.scale(node)),
            (Op::VaArg, _) => emit!(*out, "{typed}, {ty}"),
            _ if op == Op::Opaque || op.has(Props::CAST) => emit!(*out, "{typed} to {ty}"),
            (_, &[left, right]) if op != Op::ExtractElement => {
                match op {
                    Op::ICmp => emit!(*out, "{} ", f.int_pred(node).name()),
                    Op::FCmp => emit!(*out, "{} ", f.float_pred(node).name()),
                    _ => {}
                }
                emit!(*out, "{}, {}", self.typed(left), self.value(right));
            }
            _ => emit!(*out, "{typed}"),
        }
    }

    fn write_access(&mut self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        let mem = f.mem(node);
        let is_atomic = matches!(op, Op::Load | Op::Store) && mem.ordering() != Ordering::NotAtomic;
        let weak = when(mem.is_weak(), " weak");
        let volatile = when(mem.is_volatile(), " volatile");
        emit!(*out, "{}{}{weak}{volatile}", op.name(), when(is_atomic, " atomic"));
        let operands = f.operands(node).iter().map(|&operand| self.typed(operand));
        match op {
            Op::Fence => return emit!(*out, "{}", atomicity(mem)),
            Op::Load => emit!(*out, " {}, {}", f.ty(node), list(operands)),
            Op::Store => emit!(*out, " {}", list(operands.rev())),
            Op::AtomicRmw => emit!(*out, " {} {}", mem.rmw_op().name(), list(operands)),
            _ => emit!(*out, " {}", list(operands)),
        }
        emit!(*out, "{}", atomicity(mem));
        if op == Op::CmpXchg {
            emit!(*out, " {}", mem.failure_ordering().name());
        }
        emit!(*out, ", align {}", mem.align().bytes());
        let stated = if op == Op::Load { mem } else { mem.without_value_facts().with_invariant(false) };
        self.context.write_attachments(out, stated);
    }

    fn write_landing_pad(&self, out: &mut String, node: Value) {
        let clauses = self.f.landing_clauses(node);
        let operands = self.f.operands(node);
        let (catches, filter) = operands.split_at(operands.len().min(clauses.catches as usize));
        emit!(*out, "landingpad {{ ptr, i32 }}{}", when(clauses.is_cleanup, " cleanup"));
        for &catch in catches {
            emit!(*out, " catch {}", self.typed(catch));
        }
        if clauses.has_filter {
            emit!(*out, " filter [{} x ptr] ", filter.len());
            match filter {
                [] => out.push_str("zeroinitializer"),
                _ => emit!(*out, "[{}]", list(filter.iter().map(|&allowed| self.typed(allowed)))),
            }
        }
    }

    fn write_branch(&self, out: &mut String, node: Value) {
        let f = self.f;
        let op = f.op(node);
        let succs = list((0..f.succs(f.block(node)).len()).map(|index| self.successor(node, index)));
        out.push_str(op.name());
        match (op, f.operands(node)) {
            (Op::Unreachable, _) => {}
            (Op::Switch, [subject, cases @ ..]) => {
                emit!(*out, " {}, {} [\n", self.typed(*subject), self.successor(node, 0));
                for (index, &case) in cases.iter().enumerate() {
                    emit!(*out, "    {}, {}\n", self.typed(case), self.successor(node, index + 1));
                }
                out.push_str("  ]");
            }
            (Op::IndirectBranch, &[address]) => emit!(*out, " {}, [{succs}]", self.typed(address)),
            (_, &[condition]) => emit!(*out, " {}, {succs}", self.typed(condition)),
            _ => emit!(*out, " {succs}"),
        }
    }

    /// Several operands are first put into one struct, unless they are the results of one node.
    fn write_exit(&self, out: &mut String, node: Value) {
        let f = self.f;
        let name = self.f.op(node).name();
        let operands = self.f.operands(node);
        let types: Vec<Type> = operands.iter().map(|&operand| f.ty(operand)).collect();
        let ty = result_type(&types);
        match *operands {
            [] => emit!(*out, "  {name} void"),
            [only] => emit!(*out, "  {name} {}", self.typed(only)),
            [first, ..] if f.results(first).eq(operands.iter().copied()) => {
                emit!(*out, "  {name} {ty} {}.all", self.value(first));
            }
            _ => {
                let mut whole = "poison".to_string();
                for (index, &operand) in operands.iter().enumerate() {
                    let next = format!("%{}.exit{index}", self.block(f.block(node)));
                    emit!(*out, "  {next} = insertvalue {ty} {whole}, {}, {index}\n", self.typed(operand));
                    whole = next;
                }
                emit!(*out, "  {name} {ty} {whole}");
            }
        }
    }
}

fn atomicity(mem: MemOperand) -> impl Display {
    from_fn(move |out| match mem.ordering() {
        Ordering::NotAtomic => Ok(()),
        ordering => write!(out, "{} {}", when(mem.is_single_thread(), " syncscope(\"singlethread\")"), ordering.name()),
    })
}

/// A type of this size that a stack protector takes for no less of a buffer, and places likewise.
fn stack_type(shape: StackShape) -> String {
    const LARGEST_VECTOR: u64 = Type::MAX_LANES as u64;
    let (mut fields, rest) = match shape.contents {
        StackContents::NoArray if shape.size < 2 * LARGEST_VECTOR => (Vec::new(), shape.size),
        StackContents::SmallArray if (1..2 * LARGEST_VECTOR).contains(&shape.size) => {
            (vec!["[1 x i8]".to_owned()], shape.size - 1)
        }
        _ => return format!("[{} x i8]", shape.size),
    };
    let powers = (0..=LARGEST_VECTOR.ilog2()).rev().map(|power| 1 << power);
    fields.extend(powers.filter(|bytes| rest & bytes != 0).map(|bytes| format!("<{bytes} x i8>")));
    format!("<{{ {} }}>", fields.join(", "))
}
