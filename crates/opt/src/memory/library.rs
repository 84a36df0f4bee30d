//! What the C standard says of its library's functions: some calls fold or expand, and the rest get attributes.
//!
//! A name counts only if the module leaves it undefined, no attribute says otherwise, and the call has the standard's types.

use graver_ir::{
    Builder, CallConv, Edge, Flags, FloatPred, FnAttrs, Function, MemOperand, Module, NodeData, Op, ParamAttrs,
    ParamFlags, Type, Value,
};
use smallvec::SmallVec;

use crate::analysis::address::{Address, Base};
use crate::edit::direct_calls;
use crate::{Context, Pass};

/// The longest `memcmp` that becomes loads.
const MAX_INLINE_COMPARISON: u64 = 32;
/// How far the end of a constant string is looked for.
const MAX_STRING: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Simplification {
    None,
    Length,
    CompareStrings,
    CompareBytes,
    CopyString,
    /// The function is this operation, and returns its first argument.
    Block(Op),
    /// As `Block`, but it aborts if the count is above its last argument.
    CheckedBlock(Op),
    SquareRoot,
}

/// The type of a parameter or a result.
#[derive(Clone, Copy)]
enum CType {
    Void,
    Int,
    Long,
    Float,
    Double,
    Ptr,
    /// A pointer that the function keeps no copy of.
    NoCapture,
    /// As `NoCapture`, and the function only reads through it.
    ReadOnly,
}

impl CType {
    fn ty(self) -> Type {
        match self {
            CType::Void => Type::VOID,
            CType::Int => Type::I32,
            CType::Long => Type::I64,
            CType::Float => Type::F32,
            CType::Double => Type::F64,
            CType::Ptr | CType::NoCapture | CType::ReadOnly => Type::PTR,
        }
    }

    fn flags(self) -> ParamFlags {
        match self {
            CType::NoCapture => ParamFlags::NO_CAPTURE,
            CType::ReadOnly => ParamFlags::NO_CAPTURE | ParamFlags::READ_ONLY,
            _ => ParamFlags::empty(),
        }
    }
}

struct LibraryFunction {
    result: CType,
    params: &'static [CType],
    attrs: FnAttrs,
    rule: Simplification,
}

fn look_up(name: &[u8]) -> Option<LibraryFunction> {
    use CType::*;
    const RETURNS: FnAttrs = FnAttrs::NO_UNWIND.union(FnAttrs::WILL_RETURN);
    const WRITES_ARGS: FnAttrs = RETURNS.union(FnAttrs::ARG_MEMORY_ONLY);
    const READS_ARGS: FnAttrs = WRITES_ARGS.union(FnAttrs::NO_WRITE);
    let function =
        |result, params: &'static [CType], attrs, rule| Some(LibraryFunction { result, params, attrs, rule });
    match name {
        b"strlen" => function(Long, &[ReadOnly], READS_ARGS, Simplification::Length),
        b"strnlen" => function(Long, &[ReadOnly, Long], READS_ARGS, Simplification::None),
        b"strcmp" => function(Int, &[ReadOnly, ReadOnly], READS_ARGS, Simplification::CompareStrings),
        b"strncmp" => function(Int, &[ReadOnly, ReadOnly, Long], READS_ARGS, Simplification::None),
        b"memcmp" | b"bcmp" => function(Int, &[ReadOnly, ReadOnly, Long], READS_ARGS, Simplification::CompareBytes),
        b"strspn" | b"strcspn" => function(Long, &[ReadOnly, ReadOnly], READS_ARGS, Simplification::None),
        b"strchr" | b"strrchr" => function(Ptr, &[Ptr, Int], READS_ARGS, Simplification::None),
        b"strstr" | b"strpbrk" => function(Ptr, &[Ptr, ReadOnly], READS_ARGS, Simplification::None),
        b"memchr" => function(Ptr, &[Ptr, Int, Long], READS_ARGS, Simplification::None),
        b"strcpy" => function(Ptr, &[Ptr, ReadOnly], WRITES_ARGS, Simplification::CopyString),
        b"strcat" => function(Ptr, &[Ptr, ReadOnly], WRITES_ARGS, Simplification::None),
        b"strncpy" | b"strncat" => function(Ptr, &[Ptr, ReadOnly, Long], WRITES_ARGS, Simplification::None),
        b"memcpy" => function(Ptr, &[Ptr, ReadOnly, Long], WRITES_ARGS, Simplification::Block(Op::MemCopy)),
        b"memmove" => function(Ptr, &[Ptr, ReadOnly, Long], WRITES_ARGS, Simplification::Block(Op::MemMove)),
        b"memset" => function(Ptr, &[Ptr, Int, Long], WRITES_ARGS, Simplification::Block(Op::MemSet)),
        b"__memcpy_chk" => {
            function(Ptr, &[Ptr, ReadOnly, Long, Long], FnAttrs::NO_UNWIND, Simplification::CheckedBlock(Op::MemCopy))
        }
        b"__memmove_chk" => {
            function(Ptr, &[Ptr, ReadOnly, Long, Long], FnAttrs::NO_UNWIND, Simplification::CheckedBlock(Op::MemMove))
        }
        b"__memset_chk" => {
            function(Ptr, &[Ptr, Int, Long, Long], FnAttrs::NO_UNWIND, Simplification::CheckedBlock(Op::MemSet))
        }
        b"free" => function(Void, &[NoCapture], WRITES_ARGS, Simplification::None),
        // These may set `errno`, which the program can read.
        b"malloc" => function(Ptr, &[Long], RETURNS, Simplification::None),
        b"calloc" => function(Ptr, &[Long, Long], RETURNS, Simplification::None),
        b"sqrt" => function(Double, &[Double], RETURNS, Simplification::SquareRoot),
        b"sqrtf" => function(Float, &[Float], RETURNS, Simplification::SquareRoot),
        b"strtod" => function(Double, &[Ptr, NoCapture], RETURNS, Simplification::None),
        b"strtol" | b"strtoll" | b"strtoul" | b"strtoull" => {
            function(Long, &[Ptr, NoCapture, Int], RETURNS, Simplification::None)
        }
        b"frexp" | b"modf" => function(Double, &[Double, NoCapture], WRITES_ARGS, Simplification::None),
        _ => None,
    }
}

#[derive(Default)]
pub(crate) struct LibraryCalls {
    calls: Vec<Value>,
}

impl Pass for LibraryCalls {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if f.attrs.contains(FnAttrs::NO_LIBRARY) {
            return;
        }
        self.calls.clear();
        for (address, symbol) in f.symbols().filter(|&(_, symbol)| !cx.module.symbols[symbol].is_defined()) {
            if look_up(&cx.module.symbols[symbol].name).is_some() {
                self.calls.extend(direct_calls(f, address));
            }
        }
        self.calls.sort_unstable();
        for &call in &self.calls {
            let Some(known) = recognize(cx.module, f, call) else { continue };
            if cx.rewrites.is_exhausted() {
                return;
            }
            let was_described = f.call_site(call).attrs.contains(known.attrs);
            add_attributes(f, call, &known);
            match fold(cx.module, f, call, known.rule) {
                Some(value) => f.replace(call, value),
                None if known.rule == Simplification::SquareRoot => call_only_for_errors(f, call),
                None if was_described => continue,
                None => {}
            }
            cx.rewrites.record("library-calls");
        }
    }
}

/// The name of the function that a call or an invoke runs, if that name may be taken for the library's.
pub(crate) fn library_name<'m>(module: &'m Module, f: &Function, call: Value) -> Option<&'m [u8]> {
    let symbol = &module.symbols[f.callee(call)?];
    let site = f.call_site(call);
    // The declaration is asked each time, since a JIT may mark it after the call was made.
    let stated = site.attrs | symbol.as_function()?.attrs & FnAttrs::NO_BUILTIN;
    let is_builtin = !stated.contains(FnAttrs::NO_BUILTIN) || stated.contains(FnAttrs::BUILTIN);
    let has_library = !(site.attrs | f.attrs).contains(FnAttrs::NO_LIBRARY);
    (is_builtin && has_library && !symbol.is_defined() && site.conv == CallConv::C).then_some(&symbol.name)
}

#[inline]
fn recognize(module: &Module, f: &Function, call: Value) -> Option<LibraryFunction> {
    if f.op(call) != Op::Call
        || f.call_site(call).attrs.intersects(FnAttrs::MUST_TAIL | FnAttrs::STRICT_FP)
        || f.result_count(call) > 1
    {
        return None;
    }
    let name = library_name(module, f, call)?;
    let known = look_up(name)?;
    let arg_types = f.call_args(call).iter().map(|&arg| f.ty(arg));
    let has_its_types = f.ty(call) == known.result.ty() && arg_types.eq(known.params.iter().map(|param| param.ty()));
    has_its_types.then_some(known)
}

fn add_attributes(f: &mut Function, call: Value, known: &LibraryFunction) {
    f.call_site_mut(call).attrs |= known.attrs;
    let mut args: SmallVec<[ParamAttrs; 4]> = SmallVec::new();
    for (index, param) in known.params.iter().enumerate() {
        let attrs = f.arg_attrs(call, index);
        args.push(ParamAttrs { flags: attrs.flags | param.flags(), ..attrs });
    }
    f.set_arg_attrs(call, &args);
}

/// What can take the call's place.
fn fold(module: &Module, f: &mut Function, call: Value, rule: Simplification) -> Option<Value> {
    let string = |index| constant_string(module, f, f.call_args(call)[index]);
    match rule {
        Simplification::None => None,
        Simplification::Length => string(0).map(|text| f.constant(Type::I64, text.len() as u64)),
        Simplification::CompareStrings => match (string(0), string(1)) {
            (Some(left), Some(right)) => Some(f.signed_constant(Type::I32, left.cmp(right) as i64)),
            (Some([]), _) | (_, Some([])) => Some(subtract_first_bytes(f, call)),
            _ => None,
        },
        Simplification::CompareBytes => match f.const_bits(f.operand(call, 3))? {
            0 => Some(f.constant(Type::I32, 0)),
            1 => Some(subtract_first_bytes(f, call)),
            count @ ..=MAX_INLINE_COMPARISON if is_only_tested_for_zero(f, call) => Some(bytes_differ(f, call, count)),
            _ => None,
        },
        Simplification::CopyString => {
            let count = string(1)?.len() as u64 + 1;
            let count = f.constant(Type::I64, count);
            Some(block_operation(f, call, Op::MemCopy, count))
        }
        Simplification::Block(op) => Some(block_operation(f, call, op, f.operand(call, 3))),
        Simplification::CheckedBlock(op) => {
            let [_, _, _, count, room] = f.args(call);
            let most = f.const_bits(count).unwrap_or(u64::MAX);
            let fits = count == room || f.const_bits(room).is_some_and(|room| most <= room);
            fits.then(|| block_operation(f, call, op, count))
        }
        Simplification::SquareRoot => (!f.may_write(call)).then(|| square_root(f, call)),
    }
}

/// The bytes before the terminator.
pub(crate) fn constant_string<'m>(module: &'m Module, f: &Function, pointer: Value) -> Option<&'m [u8]> {
    let address = Address::of(f, pointer);
    let Base::Symbol(symbol) = address.base else { return None };
    let symbol = &module.symbols[symbol];
    let offset = usize::try_from(address.offset).ok()?;
    let data = symbol.constant_data().filter(|data| data.relocs.is_empty() && !address.has_terms())?;
    let rest = data.bytes.get(offset..).unwrap_or_default();
    let text = rest[..rest.len().min(MAX_STRING)].split(|&byte| byte == 0).next()?;
    (text.len() < MAX_STRING && ((offset + text.len()) as u64) < symbol.as_variable()?.size).then_some(text)
}

fn is_only_tested_for_zero(f: &Function, value: Value) -> bool {
    f.users(value).all(|user| f.op(user) == Op::ICmp && f.int_pred(user).is_equality() && f.is_zero(f.operand(user, 1)))
}

fn load_both(b: &mut Builder, call: Value, ty: Type, offset: u64) -> [Value; 2] {
    [1, 2].map(|index| {
        let address = b.offset(b.f.operand(call, index), offset as i64, Flags::NONE);
        b.load(ty, address, MemOperand::default())
    })
}

fn subtract_first_bytes(f: &mut Function, call: Value) -> Value {
    let mut b = f.before(call);
    let [left, right] = load_both(&mut b, call, Type::I8, 0).map(|byte| b.cast(Op::ZExt, byte, Type::I32));
    b.binary(Op::Sub, left, right)
}

/// Compares in words of one size; the last may overlap the one before.
fn bytes_differ(f: &mut Function, call: Value, count: u64) -> Value {
    let mut b = f.before(call);
    let width = 1 << count.min(8).ilog2();
    let ty = Type::int(8 * width as u32);
    let mut differences = b.f.constant(ty, 0);
    for offset in (0..count).step_by(width as usize) {
        let [left, right] = load_both(&mut b, call, ty, offset.min(count - width));
        let difference = b.binary(Op::Xor, left, right);
        differences = if offset == 0 { difference } else { b.binary(Op::Or, differences, difference) };
    }
    let differs = b.icmp_imm(graver_ir::IntPred::Ne, differences, 0);
    b.cast(Op::ZExt, differs, Type::I32)
}

fn block_operation(f: &mut Function, call: Value, op: Op, count: Value) -> Value {
    let [_, destination, source] = f.args(call);
    let mut b = f.before(call);
    let source = if op == Op::MemSet { b.cast(Op::Trunc, source, Type::I8) } else { source };
    b.node(NodeData::memory(op, Type::VOID, MemOperand::default()), &[destination, source, count]);
    destination
}

fn square_root(f: &mut Function, call: Value) -> Value {
    let data = NodeData::new(Op::Sqrt, f.ty(call)).with_flags(f.flags(call));
    let argument = f.operand(call, 1);
    f.before(call).node(data, &[argument])
}

/// Computes a square root in line, and keeps the call for a negative argument, where it sets `errno`.
fn call_only_for_errors(f: &mut Function, call: Value) {
    let head = f.block(call);
    let loc = f.loc(call);
    let ty = f.ty(call);
    let argument = f.operand(call, 1);
    let root = square_root(f, call);
    let zero = f.constant(ty, 0);
    let is_negative = f.before(call).fcmp(FloatPred::Olt, argument, zero);
    let tail = f.split_block(f.next(call).expect("a terminator"));
    let slow = f.add_block();
    f.unlink(call);
    f.append(slow, call);
    f.at_end(head, loc).branch(is_negative, slow, tail);
    f.at_end(slow, loc).jump(tail);
    f.set_weight(Edge::new(head, 0), 1);
    f.set_weight(Edge::new(head, 1), 2000);
    let result = f.add_phi(tail, ty, &[]);
    f.replace_uses(call, result);
    f.set_operands(result, &[root, call]);
    // So that it isn't expanded again.
    f.call_site_mut(call).attrs |= FnAttrs::NO_BUILTIN;
    f.call_site_mut(call).attrs -= FnAttrs::BUILTIN;
}
