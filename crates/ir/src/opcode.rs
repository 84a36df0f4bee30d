//! The opcode table: each operation's name, signature, payload, flags and effects, in one row.
//!
//! The verifier, the printer, value numbering and structural comparison all work from these rows. The order of the rows
//! means nothing: a family of operations is a property in [`Props`].

use crate::Flags;

/// The types that a signature's variable `T` ranges over. Each but the last three admits scalars and vectors.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeClass {
    Any,
    Int,
    Float,
    Ptr,
    IntOrPtr,
    Vector,
    IntVector,
    FloatVector,
}

/// The type of an operand or a result, in terms of `T`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeRule {
    T,
    /// A lane of `T`.
    Element,
    /// `i1`, in as many lanes as `T` has.
    Mask,
    /// `i1` or `Mask`.
    Condition,
    /// Any integer, in as many lanes as `T` has; the next three likewise.
    IntLanes,
    I64Lanes,
    FloatLanes,
    PtrLanes,
    /// As many lanes as `T` has, of its class but with fewer bits.
    Narrower,
    Wider,
    /// As many bits in all as `T` has, and a pointer only if `T` is.
    SameSize,
    /// Any type that takes as many bytes in memory as `T`.
    Twin,
    AnyInt,
    Ptr,
    I1,
    I8,
    I32,
    I64,
}

#[derive(Clone, Copy, Debug)]
pub struct OpShape {
    pub class: TypeClass,
    pub operands: &'static [TypeRule],
    pub results: &'static [TypeRule],
}

/// What a node's 64-bit payload holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Payload {
    None,
    Number,
    /// A constant's bits or, past 64 of them, their place in the function.
    Bits,
    Symbol,
    IntPred,
    FloatPred,
    Scale,
    Stack,
    Memory,
    /// The place of a `CallSite` in the function.
    Call,
    Landing,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Props: u32 {
        /// Interned, in no block, and without a use list.
        const CONSTANT = 1 << 0;
        /// In no block, yet not a constant.
        const FLOATING = 1 << 1;
        /// The first two operands may be exchanged.
        const COMMUTES = 1 << 2;
        const READS = 1 << 3;
        const WRITES = 1 << 4;
        /// Some operands make it undefined behaviour, so it may not run where it otherwise wouldn't.
        const TRAPS = 1 << 5;
        /// It may be removed when unused, but never moved or merged.
        const PINNED = 1 << 6;
        /// It is kept although it changes no memory.
        const EFFECT = 1 << 7;
        const TERMINATOR = 1 << 8;
        const CAST = 1 << 9;
        /// Written as a call of `@llvm.NAME`.
        const INTRINSIC = 1 << 10;
        /// Written as a call of `@graver.NAME`.
        const GRAVER = 1 << 11;
        /// Computed by the mathematical library, whose rounding graver doesn't know.
        const LIBM = 1 << 12;
        /// Arithmetic, logic or a comparison of integers.
        const INTEGER = 1 << 13;
        /// Computes with floating-point numbers, or converts to or from them.
        const FLOAT = 1 << 14;
        /// One of the basic operations on two integers: arithmetic, logic, a shift, a minimum or a maximum.
        const BINARY = 1 << 15;
        /// Its second result says whether the first overflowed.
        const OVERFLOWS = 1 << 16;
        /// Rounds a floating-point number to a whole one of the same type.
        const ROUNDS = 1 << 17;
        /// Combines the lanes of a vector into a scalar.
        const REDUCES = 1 << 18;
        /// It propagates poison: a lane of the result is poison if any operand that it is computed from is.
        const STRICT = 1 << 19;
        /// Without flags, it creates no poison from operands that have none.
        const TOTAL = 1 << 20;
        /// It exists only until coroutines are split.
        const COROUTINE = 1 << 31;
    }
}

#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    /// `None` where the operands' number or types follow a rule of the operation's own.
    pub shape: Option<OpShape>,
    pub payload: Payload,
    /// The flags that a node may carry.
    pub flags: Flags,
}

macro_rules! shape {
    (_) => { None };
    ($class:ident: $($operand:ident)* -> $($result:ident)*) => {
        Some(OpShape { class: TypeClass::$class, operands: &[$(TypeRule::$operand),*], results: &[$(TypeRule::$result),*] })
    };
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $op:ident $name:literal ($($shape:tt)*) $payload:ident $flags:ident [$($prop:ident)*];)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum Op {
            $($(#[$doc])* $op,)*
        }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op,)*];
        }

        static INFO: [OpInfo; Op::ALL.len()] =
            [$(OpInfo { name: $name, shape: shape!($($shape)*), payload: Payload::$payload, flags: Flags::$flags },)*];
        // Apart from `INFO`, so that the hottest queries touch few cache lines.
        static PROPS: [Props; Op::ALL.len()] = [$(Props::empty()$(.union(Props::$prop))*,)*];
    };
}

opcodes! {
    // Values that belong to no block.
    /// An integer, a float or a pointer, given by its bits. With a vector type, that value in every lane.
    Const          "const"            (_)                          Bits   NONE [CONSTANT];
    /// A vector whose lanes, its operands, are numbers, `Undef` or `Poison`, and not all the same.
    ConstVector    "const.vector"     (_)                          None   NONE [CONSTANT];
    Undef          "undef"            (_)                          None   NONE [CONSTANT];
    Poison         "poison"           (_)                          None   NONE [CONSTANT];
    /// The address of a symbol plus an offset.
    Symbol         "symbol"           (_)                          Symbol NONE [CONSTANT];
    /// The address of a `RuntimeFn`.
    Runtime        "runtime"          (_)                          Number NONE [CONSTANT];
    Param          "param"            (_)                          Number NONE [FLOATING];
    /// A result of a node other than its first.
    Result         "result"           (_)                          Number NONE [FLOATING];
    /// What is left of a removed node; also a reader's stand-in for a value that is yet to come.
    Removed        "removed"          (_)                          None   NONE [FLOATING];

    // Integers.
    Add            "add"              (Int: T T -> T)              None   WRAP [COMMUTES INTEGER BINARY STRICT TOTAL];
    Sub            "sub"              (Int: T T -> T)              None   WRAP [INTEGER BINARY STRICT TOTAL];
    Mul            "mul"              (Int: T T -> T)              None   WRAP [COMMUTES INTEGER BINARY STRICT TOTAL];
    UDiv           "udiv"             (Int: T T -> T)              None   EXACT [TRAPS INTEGER BINARY STRICT TOTAL];
    SDiv           "sdiv"             (Int: T T -> T)              None   EXACT [TRAPS INTEGER BINARY STRICT TOTAL];
    URem           "urem"             (Int: T T -> T)              None   NONE [TRAPS INTEGER BINARY STRICT TOTAL];
    SRem           "srem"             (Int: T T -> T)              None   NONE [TRAPS INTEGER BINARY STRICT TOTAL];
    And            "and"              (Int: T T -> T)              None   NONE [COMMUTES INTEGER BINARY STRICT TOTAL];
    Or             "or"               (Int: T T -> T)              None   DISJOINT [COMMUTES INTEGER BINARY STRICT TOTAL];
    Xor            "xor"              (Int: T T -> T)              None   NONE [COMMUTES INTEGER BINARY STRICT TOTAL];
    Shl            "shl"              (Int: T T -> T)              None   WRAP [INTEGER BINARY STRICT];
    LShr           "lshr"             (Int: T T -> T)              None   EXACT [INTEGER BINARY STRICT];
    AShr           "ashr"             (Int: T T -> T)              None   EXACT [INTEGER BINARY STRICT];
    ICmp           "icmp"             (IntOrPtr: T T -> Mask)      IntPred SAMESIGN [INTEGER STRICT TOTAL];
    SMin           "smin"             (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER BINARY STRICT TOTAL];
    SMax           "smax"             (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER BINARY STRICT TOTAL];
    UMin           "umin"             (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER BINARY STRICT TOTAL];
    UMax           "umax"             (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER BINARY STRICT TOTAL];
    Abs            "abs"              (Int: T -> T)                None   EDGE_POISON [INTRINSIC INTEGER STRICT TOTAL];
    Ctlz           "ctlz"             (Int: T -> T)                None   EDGE_POISON [INTRINSIC INTEGER STRICT TOTAL];
    Cttz           "cttz"             (Int: T -> T)                None   EDGE_POISON [INTRINSIC INTEGER STRICT TOTAL];
    Ctpop          "ctpop"            (Int: T -> T)                None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    Bswap          "bswap"            (Int: T -> T)                None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    BitReverse     "bitreverse"       (Int: T -> T)                None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    Fshl           "fshl"             (Int: T T T -> T)            None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    Fshr           "fshr"             (Int: T T T -> T)            None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    UAddSat        "uadd.sat"         (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER STRICT TOTAL];
    SAddSat        "sadd.sat"         (Int: T T -> T)              None   NONE [COMMUTES INTRINSIC INTEGER STRICT TOTAL];
    USubSat        "usub.sat"         (Int: T T -> T)              None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    SSubSat        "ssub.sat"         (Int: T T -> T)              None   NONE [INTRINSIC INTEGER STRICT TOTAL];
    UAddOverflow   "uadd.with.overflow" (Int: T T -> T Mask)       None   NONE [COMMUTES INTRINSIC INTEGER OVERFLOWS STRICT];
    SAddOverflow   "sadd.with.overflow" (Int: T T -> T Mask)       None   NONE [COMMUTES INTRINSIC INTEGER OVERFLOWS STRICT];
    USubOverflow   "usub.with.overflow" (Int: T T -> T Mask)       None   NONE [INTRINSIC INTEGER OVERFLOWS STRICT];
    SSubOverflow   "ssub.with.overflow" (Int: T T -> T Mask)       None   NONE [INTRINSIC INTEGER OVERFLOWS STRICT];
    UMulOverflow   "umul.with.overflow" (Int: T T -> T Mask)       None   NONE [COMMUTES INTRINSIC INTEGER OVERFLOWS STRICT];
    SMulOverflow   "smul.with.overflow" (Int: T T -> T Mask)       None   NONE [COMMUTES INTRINSIC INTEGER OVERFLOWS STRICT];
    /// `a + b + carry` and `a - b - borrow`, and the carry or borrow out of that.
    UAddCarry      "uadd.carry"       (Int: T T Mask -> T Mask)    None   NONE [COMMUTES GRAVER INTEGER STRICT];
    USubBorrow     "usub.borrow"      (Int: T T Mask -> T Mask)    None   NONE [GRAVER INTEGER STRICT];
    UCmp           "ucmp"             (Int: T T -> IntLanes)       None   NONE [INTRINSIC INTEGER STRICT];
    SCmp           "scmp"             (Int: T T -> IntLanes)       None   NONE [INTRINSIC INTEGER STRICT];
    /// The upper half of the full product.
    UMulHigh       "umul.high"        (Int: T T -> T)              None   NONE [COMMUTES GRAVER INTEGER STRICT];
    SMulHigh       "smul.high"        (Int: T T -> T)              None   NONE [COMMUTES GRAVER INTEGER STRICT];
    // The legalizer makes the next four of idioms, for a target that has them on vectors.
    /// The sum of the absolute differences between the operands' unsigned bytes.
    ByteDistance   "byte.distance"    (Int: T T -> T)              None   NONE [COMMUTES GRAVER INTEGER STRICT];
    /// The product of the operands' lower halves plus that of their upper halves, all taken as signed.
    PairProduct    "pair.product"     (Int: T T -> T)              None   NONE [COMMUTES GRAVER INTEGER STRICT];
    /// The signed number, or the unsigned one, that is nearest to a signed operand.
    TruncSat       "trunc.sat"        (Int: T -> Narrower)         None   NONE [GRAVER STRICT];
    TruncSatUnsigned "trunc.sat.unsigned" (Int: T -> Narrower)     None   NONE [GRAVER STRICT];
    /// Its operand, a constant, which may be inspected but not folded into a new constant.
    Opaque         "opaque"           (Int: T -> T)                None   NONE [];

    // Floating point.
    FAdd           "fadd"             (Float: T T -> T)            None   FAST [COMMUTES FLOAT STRICT];
    FSub           "fsub"             (Float: T T -> T)            None   FAST [FLOAT STRICT];
    FMul           "fmul"             (Float: T T -> T)            None   FAST [COMMUTES FLOAT STRICT];
    FDiv           "fdiv"             (Float: T T -> T)            None   FAST [FLOAT STRICT];
    FRem           "frem"             (Float: T T -> T)            None   FAST [FLOAT STRICT];
    FNeg           "fneg"             (Float: T -> T)              None   FAST [FLOAT STRICT];
    FCmp           "fcmp"             (Float: T T -> Mask)         FloatPred FAST [FLOAT STRICT TOTAL];
    /// The second operand is a constant.
    IsFpClass      "is.fpclass"       (Float: T I32 -> Mask)       None   NONE [INTRINSIC FLOAT STRICT];
    FAbs           "fabs"             (Float: T -> T)              None   FAST [INTRINSIC FLOAT STRICT];
    CopySign       "copysign"         (Float: T T -> T)            None   FAST [INTRINSIC FLOAT STRICT];
    Canonicalize   "canonicalize"     (Float: T -> T)              None   FAST [INTRINSIC FLOAT STRICT];
    Sqrt           "sqrt"             (Float: T -> T)              None   FAST [INTRINSIC FLOAT STRICT];
    Fma            "fma"              (Float: T T T -> T)          None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    FMulAdd        "fmuladd"          (Float: T T T -> T)          None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    Floor          "floor"            (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    Ceil           "ceil"             (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    RoundToZero    "trunc"            (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    Round          "round"            (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    RoundEven      "roundeven"        (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    Rint           "rint"             (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    NearbyInt      "nearbyint"        (Float: T -> T)              None   FAST [INTRINSIC FLOAT ROUNDS STRICT];
    MinNum         "minnum"           (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    MaxNum         "maxnum"           (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    Minimum        "minimum"          (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    Maximum        "maximum"          (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    MinimumNum     "minimumnum"       (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];
    MaximumNum     "maximumnum"       (Float: T T -> T)            None   FAST [COMMUTES INTRINSIC FLOAT STRICT];

    // The mathematical library: each becomes a call.
    Sin            "sin"              (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Cos            "cos"              (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Tan            "tan"              (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Asin           "asin"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Acos           "acos"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Atan           "atan"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Sinh           "sinh"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Cosh           "cosh"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Tanh           "tanh"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Exp            "exp"              (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Exp2           "exp2"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Exp10          "exp10"            (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Log            "log"              (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Log2           "log2"             (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Log10          "log10"            (Float: T -> T)              None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Atan2          "atan2"            (Float: T T -> T)            None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Pow            "pow"              (Float: T T -> T)            None   FAST [INTRINSIC LIBM FLOAT STRICT];
    PowInt         "powi"             (Float: T I32 -> T)          None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Ldexp          "ldexp"            (Float: T IntLanes -> T)     None   FAST [INTRINSIC LIBM FLOAT STRICT];
    Frexp          "frexp"            (Float: T -> T IntLanes)     None   NONE [INTRINSIC LIBM FLOAT STRICT];
    Modf           "modf"             (Float: T -> T T)            None   FAST [INTRINSIC LIBM FLOAT STRICT];
    SinCos         "sincos"           (Float: T -> T T)            None   FAST [INTRINSIC LIBM FLOAT STRICT];
    RoundToInt     "llround"          (Float: T -> IntLanes)       None   NONE [INTRINSIC LIBM FLOAT STRICT];
    RintToInt      "llrint"           (Float: T -> IntLanes)       None   NONE [INTRINSIC LIBM FLOAT STRICT];

    // Conversions.
    Trunc          "trunc"            (Int: T -> Narrower)         None   WRAP [CAST STRICT TOTAL];
    ZExt           "zext"             (Int: T -> Wider)            None   NNEG [CAST STRICT TOTAL];
    SExt           "sext"             (Int: T -> Wider)            None   NONE [CAST STRICT TOTAL];
    FpTrunc        "fptrunc"          (Float: T -> Narrower)       None   FAST [CAST FLOAT STRICT TOTAL];
    FpExt          "fpext"            (Float: T -> Wider)          None   FAST [CAST FLOAT STRICT TOTAL];
    FpToUi         "fptoui"           (Float: T -> IntLanes)       None   NONE [CAST FLOAT STRICT];
    FpToSi         "fptosi"           (Float: T -> IntLanes)       None   NONE [CAST FLOAT STRICT];
    FpToUiSat      "fptoui.sat"       (Float: T -> IntLanes)       None   NONE [INTRINSIC FLOAT STRICT];
    FpToSiSat      "fptosi.sat"       (Float: T -> IntLanes)       None   NONE [INTRINSIC FLOAT STRICT];
    UiToFp         "uitofp"           (Int: T -> FloatLanes)       None   NNEG [CAST FLOAT STRICT TOTAL];
    SiToFp         "sitofp"           (Int: T -> FloatLanes)       None   NONE [CAST FLOAT STRICT TOTAL];
    /// Always to 64 bits; a reader adds the truncation or extension.
    PtrToInt       "ptrtoint"         (Ptr: T -> I64Lanes)         None   NONE [CAST STRICT TOTAL];
    /// Always from 64 bits.
    IntToPtr       "inttoptr"         (Ptr: I64Lanes -> T)         None   NONE [CAST STRICT TOTAL];
    AddrSpaceCast  "addrspacecast"    (Ptr: T -> PtrLanes)         None   NONE [CAST STRICT TOTAL];
    Bitcast        "bitcast"          (Any: T -> SameSize)         None   NONE [CAST STRICT];

    // Choice and hints.
    Select         "select"           (Any: Condition T T -> T)    None   FAST [TOTAL];
    /// Operand `i` arrives over the block's predecessor edge `i`.
    Phi            "phi"              (_)                          None   FAST [PINNED];
    Freeze         "freeze"           (Any: T -> T)                None   NONE [];
    Expect         "expect"           (Int: T T -> T)              None   NONE [INTRINSIC];
    IsConstant     "is.constant"      (Any: T -> I1)               None   NONE [INTRINSIC];
    ObjectSize     "objectsize"       (Int: Ptr I1 I1 I1 -> T)     None   NONE [INTRINSIC];
    Assume         "assume"           (Any: I1 ->)                 None   NONE [INTRINSIC EFFECT];
    /// What the front end asks for a loop: see [`crate::LoopHints`].
    LoopHints      "loop.hints"       (Any: I1 I64 ->)             None   NONE [GRAVER EFFECT];

    // Vectors.
    ExtractElement "extractelement"   (Vector: T AnyInt -> Element) None  NONE [];
    InsertElement  "insertelement"    (Vector: T Element AnyInt -> T) None NONE [];
    /// Two vectors, and a constant vector of `i32` with one index for each lane of the result.
    Shuffle        "shufflevector"    (_)                          None   NONE [];
    ReduceAdd      "vector.reduce.add" (IntVector: T -> Element)   None   NONE [INTRINSIC REDUCES];
    ReduceMul      "vector.reduce.mul" (IntVector: T -> Element)   None   NONE [INTRINSIC REDUCES];
    ReduceAnd      "vector.reduce.and" (IntVector: T -> Element)   None   NONE [INTRINSIC REDUCES];
    ReduceOr       "vector.reduce.or" (IntVector: T -> Element)    None   NONE [INTRINSIC REDUCES];
    ReduceXor      "vector.reduce.xor" (IntVector: T -> Element)   None   NONE [INTRINSIC REDUCES];
    ReduceSMin     "vector.reduce.smin" (IntVector: T -> Element)  None   NONE [INTRINSIC REDUCES];
    ReduceSMax     "vector.reduce.smax" (IntVector: T -> Element)  None   NONE [INTRINSIC REDUCES];
    ReduceUMin     "vector.reduce.umin" (IntVector: T -> Element)  None   NONE [INTRINSIC REDUCES];
    ReduceUMax     "vector.reduce.umax" (IntVector: T -> Element)  None   NONE [INTRINSIC REDUCES];
    ReduceFAdd     "vector.reduce.fadd" (FloatVector: Element T -> Element) None FAST [INTRINSIC FLOAT REDUCES];
    ReduceFMul     "vector.reduce.fmul" (FloatVector: Element T -> Element) None FAST [INTRINSIC FLOAT REDUCES];
    ReduceFMin     "vector.reduce.fmin" (FloatVector: T -> Element) None  FAST [INTRINSIC FLOAT REDUCES];
    ReduceFMax     "vector.reduce.fmax" (FloatVector: T -> Element) None  FAST [INTRINSIC FLOAT REDUCES];
    ReduceFMinimum "vector.reduce.fminimum" (FloatVector: T -> Element) None FAST [INTRINSIC FLOAT REDUCES];
    ReduceFMaximum "vector.reduce.fmaximum" (FloatVector: T -> Element) None FAST [INTRINSIC FLOAT REDUCES];

    // Addresses.
    /// `base + index * scale`. A constant index has scale 1.
    PtrAdd         "getelementptr"    (Ptr: T I64Lanes -> T)       Scale  ADDRESS [STRICT TOTAL];
    PtrMask        "ptrmask"          (Ptr: T I64Lanes -> T)       None   NONE [INTRINSIC];
    ThreadLocalAddress "threadlocal.address" (Ptr: T -> T)         None   NONE [INTRINSIC];
    /// Stack memory of a fixed size. Only in the entry block.
    Alloca         "alloca"           (Any: -> Ptr)                Stack  NONE [PINNED];
    /// Stack memory for a number of elements, the operand, taken each time that it runs.
    DynAlloca      "alloca"           (Any: I64 -> Ptr)            Stack  NONE [PINNED];

    // Memory. The address is always the first operand.
    Load           "load"             (Any: Ptr -> T)              Memory NONE [READS TRAPS];
    Store          "store"            (Any: Ptr T ->)              Memory NONE [WRITES TRAPS];
    /// Two plain accesses of neighbouring memory, the lower first.
    LoadPair       "load.pair"        (Any: Ptr -> T Twin)         Memory NONE [GRAVER READS TRAPS];
    StorePair      "store.pair"       (Any: Ptr T Twin ->)         Memory NONE [GRAVER WRITES TRAPS];
    AtomicRmw      "atomicrmw"        (Any: Ptr T -> T)            Memory NONE [READS WRITES TRAPS];
    /// Address, expected, new; gives the old value and whether it was replaced.
    CmpXchg        "cmpxchg"          (IntOrPtr: Ptr T T -> T I1)  Memory NONE [READS WRITES TRAPS];
    /// A strong `CmpXchg` of 16 bytes, as words with the low one first: address, expected, new; gives the old value.
    CmpXchgPair    "cmpxchg.pair"     (Any: Ptr I64 I64 I64 I64 -> I64 I64) Memory NONE [GRAVER READS WRITES TRAPS];
    Fence          "fence"            (Any: ->)                    Memory NONE [READS WRITES];
    /// Destination, source, bytes. The two are the same or don't overlap.
    MemCopy        "memcpy"           (Any: Ptr Ptr I64 ->)        Memory NONE [INTRINSIC READS WRITES TRAPS];
    MemMove        "memmove"          (Any: Ptr Ptr I64 ->)        Memory NONE [INTRINSIC READS WRITES TRAPS];
    MemSet         "memset"           (Any: Ptr I8 I64 ->)         Memory NONE [INTRINSIC WRITES TRAPS];
    /// Address, mask, and the values of the lanes that are off.
    MaskedLoad     "masked.load"      (Vector: Ptr Mask T -> T)    Memory NONE [INTRINSIC READS TRAPS];
    MaskedStore    "masked.store"     (Vector: Ptr T Mask ->)      Memory NONE [INTRINSIC WRITES TRAPS];
    Gather         "masked.gather"    (Vector: PtrLanes Mask T -> T) Memory NONE [INTRINSIC READS TRAPS];
    Scatter        "masked.scatter"   (Vector: PtrLanes T Mask ->) Memory NONE [INTRINSIC WRITES TRAPS];
    Prefetch       "prefetch"         (Any: Ptr I32 I32 I32 ->)    None   NONE [INTRINSIC EFFECT];
    /// The whole `Alloca` comes to life, with undefined contents.
    LifetimeStart  "lifetime.start"   (Any: Ptr ->)                None   NONE [INTRINSIC EFFECT];
    LifetimeEnd    "lifetime.end"     (Any: Ptr ->)                None   NONE [INTRINSIC EFFECT];
    /// A new instance of the alias scope with this number begins.
    ScopeStart     "experimental.noalias.scope.decl" (Any: ->)     Number NONE [INTRINSIC EFFECT];

    // The frame.
    StackSave      "stacksave"        (Any: -> Ptr)                None   NONE [INTRINSIC PINNED];
    StackRestore   "stackrestore"     (Any: Ptr ->)                None   NONE [INTRINSIC READS WRITES];
    FrameAddress   "frameaddress"     (Any: I32 -> Ptr)            None   NONE [INTRINSIC PINNED];
    ReturnAddress  "returnaddress"    (Any: I32 -> Ptr)            None   NONE [INTRINSIC PINNED];
    /// The stack pointer as it was before the call of this function. The operand is zero.
    CallFrameAddress "eh.dwarf.cfa"   (Any: I32 -> Ptr)            None   NONE [INTRINSIC PINNED];
    ThreadPointer  "thread.pointer"   (Any: -> Ptr)                None   NONE [INTRINSIC PINNED];
    VaStart        "va_start"         (Any: Ptr ->)                None   NONE [INTRINSIC READS WRITES];
    VaEnd          "va_end"           (Any: Ptr ->)                None   NONE [INTRINSIC EFFECT];
    VaCopy         "va_copy"          (Any: Ptr Ptr ->)            None   NONE [INTRINSIC READS WRITES];
    VaArg          "va_arg"           (Any: Ptr -> T)              None   NONE [READS WRITES TRAPS];
    Trap           "trap"             (Any: ->)                    None   NONE [INTRINSIC READS WRITES];
    DebugTrap      "debugtrap"        (Any: ->)                    None   NONE [INTRINSIC READS WRITES];

    // Coroutines.
    /// The `Alloca` of the promise, or null; and the alignment that the frame's allocator guarantees.
    CoroId         "coro.id"          (Any: Ptr I32 ->)            None   NONE [GRAVER COROUTINE READS WRITES];
    /// Makes the frame in this memory.
    CoroBegin      "coro.begin"       (Any: Ptr -> Ptr)            None   NONE [GRAVER COROUTINE READS WRITES];
    /// The memory that a frame was made in.
    CoroFree       "coro.free"        (Any: Ptr -> Ptr)            None   NONE [GRAVER COROUTINE READS];
    CoroSize       "coro.size"        (Any: -> I64)                None   NONE [GRAVER COROUTINE PINNED];
    CoroAlign      "coro.align"       (Any: -> I64)                None   NONE [GRAVER COROUTINE PINNED];
    /// The `Alloca` stays on the stack.
    CoroLocal      "coro.local"       (Any: Ptr ->)                None   NONE [GRAVER COROUTINE EFFECT];
    /// From here on, the coroutine counts as suspended at the `CoroSuspend` that uses the result.
    CoroSave       "coro.save"        (Any: -> I8)                 None   NONE [GRAVER COROUTINE READS WRITES];
    /// Its `CoroSave` or zero, and whether it is the final one. Gives -1, and later 0 to resume or 1 to destroy.
    CoroSuspend    "coro.suspend"     (Any: I8 I1 -> I8)           None   NONE [GRAVER COROUTINE READS WRITES];
    /// Leaves the coroutine; by unwinding if the operand is true. Gives the opposite of `CoroInRamp`.
    CoroEnd        "coro.end"         (Any: I1 -> I1)              None   NONE [GRAVER COROUTINE READS WRITES];
    /// Whether this is the coroutine's first call.
    CoroInRamp     "coro.in.ramp"     (Any: -> I1)                 None   NONE [GRAVER COROUTINE PINNED];
    /// A frame that does nothing when it is resumed or destroyed.
    CoroNoop       "coro.noop"        (Any: -> Ptr)                None   NONE [GRAVER COROUTINE PINNED];

    // Managed code.
    /// The stores made so far to the object are visible to any thread that later sees it. After `merge-barriers`, the
    /// same holds of every object.
    Publish        "publish"          (Ptr: T ->)                  None   NONE [GRAVER READS EFFECT];
    /// The value of the thread register.
    Thread         "thread"           (Any: -> Ptr)                None   NONE [GRAVER];
    /// `PtrToInt` and `IntToPtr` for a managed pointer, whose bits hold only until the next safepoint.
    RefToInt       "ref.to.int"       (Ptr: T -> I64Lanes)         None   NONE [GRAVER PINNED];
    IntToRef       "int.to.ref"       (Ptr: I64Lanes -> T)         None   NONE [GRAVER PINNED];

    // Calls. Their attributes narrow the effects given here.
    /// The callee, then the arguments, then the values of any state.
    Call           "call"             (_)                          Call   CALL [READS WRITES TRAPS];
    /// An operation of one target: the symbol that names it, then the arguments.
    Intrinsic      "call"             (_)                          Call   FAST [READS WRITES TRAPS];
    /// Inline assembly: poison in place of a callee, then the arguments.
    Asm            "call"             (_)                          Call   NONE [READS WRITES TRAPS];
    /// The first node after the phis of a block that unwinding enters. Gives the exception and its selector.
    LandingPad     "landingpad"       (_)                          Landing NONE [EFFECT];
    EhTypeId       "eh.typeid.for"    (Any: Ptr -> I32)            None   NONE [INTRINSIC PINNED];

    // Terminators. The block holds their successors.
    Jump           "br"               (Any: ->)                    None   NONE [TERMINATOR];
    /// To successor 0 if the operand is true, else to successor 1.
    Branch         "br"               (Any: I1 ->)                 None   IMPLICIT [TERMINATOR];
    /// To successor `i` if operand 0 equals operand `i`, a constant; else to successor 0.
    Switch         "switch"           (_)                          None   NONE [TERMINATOR];
    /// To the successor whose label is the operand. Its edges can't be split or redirected.
    IndirectBranch "indirectbr"       (Any: Ptr ->)                None   NONE [TERMINATOR];
    /// A call that returns to successor 0, which has no other predecessor, or unwinds to successor 1.
    Invoke         "invoke"           (_)                          Call   FAST [TERMINATOR READS WRITES TRAPS];
    Return         "ret"              (_)                          None   NONE [TERMINATOR];
    Resume         "resume"           (Any: Ptr I32 ->)            None   NONE [TERMINATOR];
    Unreachable    "unreachable"      (Any: ->)                    None   NONE [TERMINATOR];
}

impl Op {
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    #[inline]
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Whether the operation has any of `props`.
    #[inline]
    pub fn has(self, props: Props) -> bool {
        PROPS[self as usize].intersects(props)
    }

    /// The operation by which a reduction combines two lanes.
    pub fn reduction_step(self) -> Option<Op> {
        Some(match self {
            Op::ReduceAdd => Op::Add,
            Op::ReduceMul => Op::Mul,
            Op::ReduceAnd => Op::And,
            Op::ReduceOr => Op::Or,
            Op::ReduceXor => Op::Xor,
            Op::ReduceSMin => Op::SMin,
            Op::ReduceSMax => Op::SMax,
            Op::ReduceUMin => Op::UMin,
            Op::ReduceUMax => Op::UMax,
            Op::ReduceFAdd => Op::FAdd,
            Op::ReduceFMul => Op::FMul,
            Op::ReduceFMin => Op::MinNum,
            Op::ReduceFMax => Op::MaxNum,
            Op::ReduceFMinimum => Op::Minimum,
            Op::ReduceFMaximum => Op::Maximum,
            _ => return None,
        })
    }

    /// The reduction that combines lanes by this operation.
    pub fn reduction(self) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.reduction_step() == Some(self))
    }

    /// For arithmetic that saturates or reports overflow: the plain operation, and whether it reads a sign.
    pub fn plain_arithmetic(self) -> (Op, bool) {
        use Op::*;
        let plain = match self {
            UAddOverflow | SAddOverflow | UAddSat | SAddSat => Add,
            USubOverflow | SSubOverflow | USubSat | SSubSat => Sub,
            UMulOverflow | SMulOverflow => Mul,
            _ => unreachable!("`{}` neither saturates nor reports overflow", self.name()),
        };
        (plain, matches!(self, SAddOverflow | SSubOverflow | SMulOverflow | SAddSat | SSubSat))
    }

    // The next three are asked so often that they spare the look at the table. A test keeps them in step with it.

    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const | Op::ConstVector | Op::Undef | Op::Poison | Op::Symbol | Op::Runtime)
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch | Switch | IndirectBranch | Invoke | Return | Resume | Unreachable)
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::Intrinsic | Op::Asm | Op::Invoke)
    }

    /// An instruction whose results depend on its operands alone and that has no effect. It may still trap.
    #[inline]
    pub fn is_pure(self) -> bool {
        const IMPURE: Props = Props::CONSTANT
            .union(Props::FLOATING)
            .union(Props::READS)
            .union(Props::WRITES)
            .union(Props::PINNED)
            .union(Props::EFFECT)
            .union(Props::TERMINATOR);
        !self.has(IMPURE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_queries_agree_with_the_table() {
        for &op in Op::ALL {
            assert_eq!(op.is_constant(), op.has(Props::CONSTANT), "{op:?}");
            assert_eq!(op.is_terminator(), op.has(Props::TERMINATOR), "{op:?}");
            assert_eq!(op.is_call(), op.info().payload == Payload::Call, "{op:?}");
        }
    }
}
