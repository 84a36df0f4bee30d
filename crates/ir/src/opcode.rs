//! The opcode table: each operation's name, signature, payload, flags and effects, in one row.
//!
//! The verifier, the printer, value numbering and structural comparison all work from these rows.

use crate::Flags;

/// The types that a signature's variable `T` ranges over. Each but the last three admits scalars and vectors.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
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
pub enum Slot {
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
pub struct Shape {
    pub class: Class,
    pub operands: &'static [Slot],
    pub results: &'static [Slot],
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
    pub struct Props: u16 {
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
    }
}

#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    /// `None` where the operands' number or types follow a rule of the operation's own.
    pub shape: Option<Shape>,
    pub payload: Payload,
    /// The flags that a node may carry.
    pub flags: Flags,
}

macro_rules! shape {
    (_) => { None };
    ($class:ident: $($operand:ident)* -> $($result:ident)*) => {
        Some(Shape { class: Class::$class, operands: &[$(Slot::$operand),*], results: &[$(Slot::$result),*] })
    };
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $op:ident $name:literal ($($shape:tt)*) $payload:ident $flags:ident [$($prop:ident)*];)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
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
    Const          "const"               (_)                                Bits    NONE   [CONSTANT];
    /// A vector whose lanes, its operands, are numbers, `Undef` or `Poison`, and not all the same.
    ConstVector    "const.vector"        (_)                                None    NONE   [CONSTANT];
    Undef          "undef"               (_)                                None    NONE   [CONSTANT];
    Poison         "poison"              (_)                                None    NONE   [CONSTANT];
    /// The address of a symbol plus an offset.
    Symbol         "symbol"              (_)                                Symbol  NONE   [CONSTANT];
    /// The address of a `RuntimeFn`.
    Runtime        "runtime"             (_)                                Number  NONE   [CONSTANT];
    Param          "param"               (_)                                Number  NONE   [FLOATING];
    /// A result of a node other than its first.
    Result         "result"              (_)                                Number  NONE   [FLOATING];
    /// What is left of a removed node; also a reader's stand-in for a value that is yet to come.
    Removed        "removed"             (_)                                None    NONE   [FLOATING];

    // Integers.
    Add            "add"                 (Int: T T -> T)                    None    WRAP   [COMMUTES];
    Sub            "sub"                 (Int: T T -> T)                    None    WRAP   [];
    Mul            "mul"                 (Int: T T -> T)                    None    WRAP   [COMMUTES];
    UDiv           "udiv"                (Int: T T -> T)                    None    EXACT  [TRAPS];
    SDiv           "sdiv"                (Int: T T -> T)                    None    EXACT  [TRAPS];
    URem           "urem"                (Int: T T -> T)                    None    NONE   [TRAPS];
    SRem           "srem"                (Int: T T -> T)                    None    NONE   [TRAPS];
    And            "and"                 (Int: T T -> T)                    None    NONE   [COMMUTES];
    Or             "or"                  (Int: T T -> T)                    None    DISJOINT [COMMUTES];
    Xor            "xor"                 (Int: T T -> T)                    None    NONE   [COMMUTES];
    Shl            "shl"                 (Int: T T -> T)                    None    WRAP   [];
    LShr           "lshr"                (Int: T T -> T)                    None    EXACT  [];
    AShr           "ashr"                (Int: T T -> T)                    None    EXACT  [];
    ICmp           "icmp"                (IntOrPtr: T T -> Mask)            IntPred SAMESIGN [];
    SMin           "smin"                (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    SMax           "smax"                (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    UMin           "umin"                (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    UMax           "umax"                (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    Abs            "abs"                 (Int: T -> T)                      None    EDGE_POISON [INTRINSIC];
    Ctlz           "ctlz"                (Int: T -> T)                      None    EDGE_POISON [INTRINSIC];
    Cttz           "cttz"                (Int: T -> T)                      None    EDGE_POISON [INTRINSIC];
    Ctpop          "ctpop"               (Int: T -> T)                      None    NONE   [INTRINSIC];
    Bswap          "bswap"               (Int: T -> T)                      None    NONE   [INTRINSIC];
    BitReverse     "bitreverse"          (Int: T -> T)                      None    NONE   [INTRINSIC];
    Fshl           "fshl"                (Int: T T T -> T)                  None    NONE   [INTRINSIC];
    Fshr           "fshr"                (Int: T T T -> T)                  None    NONE   [INTRINSIC];
    UAddSat        "uadd.sat"            (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    SAddSat        "sadd.sat"            (Int: T T -> T)                    None    NONE   [COMMUTES INTRINSIC];
    USubSat        "usub.sat"            (Int: T T -> T)                    None    NONE   [INTRINSIC];
    SSubSat        "ssub.sat"            (Int: T T -> T)                    None    NONE   [INTRINSIC];
    UAddOverflow   "uadd.with.overflow"  (Int: T T -> T Mask)               None    NONE   [COMMUTES INTRINSIC];
    SAddOverflow   "sadd.with.overflow"  (Int: T T -> T Mask)               None    NONE   [COMMUTES INTRINSIC];
    USubOverflow   "usub.with.overflow"  (Int: T T -> T Mask)               None    NONE   [INTRINSIC];
    SSubOverflow   "ssub.with.overflow"  (Int: T T -> T Mask)               None    NONE   [INTRINSIC];
    UMulOverflow   "umul.with.overflow"  (Int: T T -> T Mask)               None    NONE   [COMMUTES INTRINSIC];
    SMulOverflow   "smul.with.overflow"  (Int: T T -> T Mask)               None    NONE   [COMMUTES INTRINSIC];
    UCmp           "ucmp"                (Int: T T -> IntLanes)             None    NONE   [INTRINSIC];
    SCmp           "scmp"                (Int: T T -> IntLanes)             None    NONE   [INTRINSIC];
    /// The upper half of the full product.
    UMulHigh       "umul.high"           (Int: T T -> T)                    None    NONE   [COMMUTES GRAVER];
    SMulHigh       "smul.high"           (Int: T T -> T)                    None    NONE   [COMMUTES GRAVER];
    /// Its operand, a constant, which may be inspected but not folded into a new constant.
    Opaque         "opaque"              (Int: T -> T)                      None    NONE   [];

    // Floating point.
    FAdd           "fadd"                (Float: T T -> T)                  None    FAST   [COMMUTES];
    FSub           "fsub"                (Float: T T -> T)                  None    FAST   [];
    FMul           "fmul"                (Float: T T -> T)                  None    FAST   [COMMUTES];
    FDiv           "fdiv"                (Float: T T -> T)                  None    FAST   [];
    FRem           "frem"                (Float: T T -> T)                  None    FAST   [];
    FNeg           "fneg"                (Float: T -> T)                    None    FAST   [];
    FCmp           "fcmp"                (Float: T T -> Mask)               FloatPred FAST   [];
    /// The second operand is a constant.
    IsFpClass      "is.fpclass"          (Float: T I32 -> Mask)             None    NONE   [INTRINSIC];
    FAbs           "fabs"                (Float: T -> T)                    None    FAST   [INTRINSIC];
    CopySign       "copysign"            (Float: T T -> T)                  None    FAST   [INTRINSIC];
    Canonicalize   "canonicalize"        (Float: T -> T)                    None    FAST   [INTRINSIC];
    Sqrt           "sqrt"                (Float: T -> T)                    None    FAST   [INTRINSIC];
    Fma            "fma"                 (Float: T T T -> T)                None    FAST   [COMMUTES INTRINSIC];
    FMulAdd        "fmuladd"             (Float: T T T -> T)                None    FAST   [COMMUTES INTRINSIC];
    Floor          "floor"               (Float: T -> T)                    None    FAST   [INTRINSIC];
    Ceil           "ceil"                (Float: T -> T)                    None    FAST   [INTRINSIC];
    RoundToZero    "trunc"               (Float: T -> T)                    None    FAST   [INTRINSIC];
    Round          "round"               (Float: T -> T)                    None    FAST   [INTRINSIC];
    RoundEven      "roundeven"           (Float: T -> T)                    None    FAST   [INTRINSIC];
    Rint           "rint"                (Float: T -> T)                    None    FAST   [INTRINSIC];
    NearbyInt      "nearbyint"           (Float: T -> T)                    None    FAST   [INTRINSIC];
    MinNum         "minnum"              (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];
    MaxNum         "maxnum"              (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];
    Minimum        "minimum"             (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];
    Maximum        "maximum"             (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];
    MinimumNum     "minimumnum"          (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];
    MaximumNum     "maximumnum"          (Float: T T -> T)                  None    FAST   [COMMUTES INTRINSIC];

    // The mathematical library: each becomes a call.
    Sin            "sin"                 (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Cos            "cos"                 (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Tan            "tan"                 (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Asin           "asin"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Acos           "acos"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Atan           "atan"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Sinh           "sinh"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Cosh           "cosh"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Tanh           "tanh"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Exp            "exp"                 (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Exp2           "exp2"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Exp10          "exp10"               (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Log            "log"                 (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Log2           "log2"                (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Log10          "log10"               (Float: T -> T)                    None    FAST   [INTRINSIC LIBM];
    Atan2          "atan2"               (Float: T T -> T)                  None    FAST   [INTRINSIC LIBM];
    Pow            "pow"                 (Float: T T -> T)                  None    FAST   [INTRINSIC LIBM];
    PowInt         "powi"                (Float: T I32 -> T)                None    FAST   [INTRINSIC LIBM];
    Ldexp          "ldexp"               (Float: T IntLanes -> T)           None    FAST   [INTRINSIC LIBM];
    Frexp          "frexp"               (Float: T -> T IntLanes)           None    NONE   [INTRINSIC LIBM];
    Modf           "modf"                (Float: T -> T T)                  None    FAST   [INTRINSIC LIBM];
    SinCos         "sincos"              (Float: T -> T T)                  None    FAST   [INTRINSIC LIBM];
    RoundToInt     "llround"             (Float: T -> IntLanes)             None    NONE   [INTRINSIC LIBM];
    RintToInt      "llrint"              (Float: T -> IntLanes)             None    NONE   [INTRINSIC LIBM];

    // Conversions.
    Trunc          "trunc"               (Int: T -> Narrower)               None    WRAP   [CAST];
    ZExt           "zext"                (Int: T -> Wider)                  None    NNEG   [CAST];
    SExt           "sext"                (Int: T -> Wider)                  None    NONE   [CAST];
    FpTrunc        "fptrunc"             (Float: T -> Narrower)             None    FAST   [CAST];
    FpExt          "fpext"               (Float: T -> Wider)                None    FAST   [CAST];
    FpToUi         "fptoui"              (Float: T -> IntLanes)             None    NONE   [CAST];
    FpToSi         "fptosi"              (Float: T -> IntLanes)             None    NONE   [CAST];
    FpToUiSat      "fptoui.sat"          (Float: T -> IntLanes)             None    NONE   [INTRINSIC];
    FpToSiSat      "fptosi.sat"          (Float: T -> IntLanes)             None    NONE   [INTRINSIC];
    UiToFp         "uitofp"              (Int: T -> FloatLanes)             None    NNEG   [CAST];
    SiToFp         "sitofp"              (Int: T -> FloatLanes)             None    NONE   [CAST];
    /// Always to 64 bits; a reader adds the truncation or extension.
    PtrToInt       "ptrtoint"            (Ptr: T -> I64Lanes)               None    NONE   [CAST];
    /// Always from 64 bits.
    IntToPtr       "inttoptr"            (Ptr: I64Lanes -> T)               None    NONE   [CAST];
    AddrSpaceCast  "addrspacecast"       (Ptr: T -> PtrLanes)               None    NONE   [CAST];
    Bitcast        "bitcast"             (Any: T -> SameSize)               None    NONE   [CAST];

    // Choice and hints.
    Select         "select"              (Any: Condition T T -> T)          None    FAST   [];
    /// Operand `i` arrives over the block's predecessor edge `i`.
    Phi            "phi"                 (_)                                None    FAST   [PINNED];
    Freeze         "freeze"              (Any: T -> T)                      None    NONE   [];
    Expect         "expect"              (Int: T T -> T)                    None    NONE   [INTRINSIC];
    IsConstant     "is.constant"         (Any: T -> I1)                     None    NONE   [INTRINSIC];
    ObjectSize     "objectsize"          (Int: Ptr I1 I1 I1 -> T)           None    NONE   [INTRINSIC];
    Assume         "assume"              (Any: I1 ->)                       None    NONE   [INTRINSIC EFFECT];

    // Vectors.
    ExtractElement "extractelement"      (Vector: T AnyInt -> Element)      None    NONE   [];
    InsertElement  "insertelement"       (Vector: T Element AnyInt -> T)    None    NONE   [];
    /// Two vectors, and a constant vector of `i32` with one index for each lane of the result.
    Shuffle        "shufflevector"       (_)                                None    NONE   [];
    ReduceAdd      "vector.reduce.add"   (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceMul      "vector.reduce.mul"   (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceAnd      "vector.reduce.and"   (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceOr       "vector.reduce.or"    (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceXor      "vector.reduce.xor"   (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceSMin     "vector.reduce.smin"  (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceSMax     "vector.reduce.smax"  (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceUMin     "vector.reduce.umin"  (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceUMax     "vector.reduce.umax"  (IntVector: T -> Element)          None    NONE   [INTRINSIC];
    ReduceFAdd     "vector.reduce.fadd"  (FloatVector: Element T -> Element) None    FAST   [INTRINSIC];
    ReduceFMul     "vector.reduce.fmul"  (FloatVector: Element T -> Element) None    FAST   [INTRINSIC];
    ReduceFMin     "vector.reduce.fmin"  (FloatVector: T -> Element)        None    FAST   [INTRINSIC];
    ReduceFMax     "vector.reduce.fmax"  (FloatVector: T -> Element)        None    FAST   [INTRINSIC];
    ReduceFMinimum "vector.reduce.fminimum" (FloatVector: T -> Element)        None    FAST   [INTRINSIC];
    ReduceFMaximum "vector.reduce.fmaximum" (FloatVector: T -> Element)        None    FAST   [INTRINSIC];

    // Addresses.
    /// `base + index * scale`. A constant index has scale 1.
    PtrAdd         "getelementptr"       (Ptr: T I64Lanes -> T)             Scale   ADDRESS [];
    PtrMask        "ptrmask"             (Ptr: T I64Lanes -> T)             None    NONE   [INTRINSIC];
    ThreadLocalAddress "threadlocal.address" (Ptr: T -> T)                      None    NONE   [INTRINSIC];
    /// Stack memory of a fixed size. Only in the entry block.
    Alloca         "alloca"              (Any: -> Ptr)                      Stack   NONE   [PINNED];
    /// Stack memory for a number of elements, the operand, taken each time that it runs.
    DynAlloca      "alloca"              (Any: I64 -> Ptr)                  Stack   NONE   [PINNED];

    // Memory. The address is always the first operand.
    Load           "load"                (Any: Ptr -> T)                    Memory  NONE   [READS TRAPS];
    Store          "store"               (Any: Ptr T ->)                    Memory  NONE   [WRITES TRAPS];
    /// Two plain accesses of neighbouring memory, the lower first.
    LoadPair       "load.pair"           (Any: Ptr -> T Twin)               Memory  NONE   [GRAVER READS TRAPS];
    StorePair      "store.pair"          (Any: Ptr T Twin ->)               Memory  NONE   [GRAVER WRITES TRAPS];
    AtomicRmw      "atomicrmw"           (Any: Ptr T -> T)                  Memory  NONE   [READS WRITES TRAPS];
    /// Address, expected, new; gives the old value and whether it was replaced.
    CmpXchg        "cmpxchg"             (IntOrPtr: Ptr T T -> T I1)        Memory  NONE   [READS WRITES TRAPS];
    /// A strong `CmpXchg` of 16 bytes, as words with the low one first: address, expected, new; gives the old value.
    CmpXchgPair    "cmpxchg.pair"        (Any: Ptr I64 I64 I64 I64 -> I64 I64) Memory NONE [GRAVER READS WRITES TRAPS];
    Fence          "fence"               (Any: ->)                          Memory  NONE   [READS WRITES];
    /// Destination, source, bytes. The two are the same or don't overlap.
    MemCopy        "memcpy"              (Any: Ptr Ptr I64 ->)              Memory  NONE   [INTRINSIC READS WRITES TRAPS];
    MemMove        "memmove"             (Any: Ptr Ptr I64 ->)              Memory  NONE   [INTRINSIC READS WRITES TRAPS];
    MemSet         "memset"              (Any: Ptr I8 I64 ->)               Memory  NONE   [INTRINSIC WRITES TRAPS];
    /// Address, mask, and the values of the lanes that are off.
    MaskedLoad     "masked.load"         (Vector: Ptr Mask T -> T)          Memory  NONE   [INTRINSIC READS TRAPS];
    MaskedStore    "masked.store"        (Vector: Ptr T Mask ->)            Memory  NONE   [INTRINSIC WRITES TRAPS];
    Gather         "masked.gather"       (Vector: PtrLanes Mask T -> T)     Memory  NONE   [INTRINSIC READS TRAPS];
    Scatter        "masked.scatter"      (Vector: PtrLanes T Mask ->)       Memory  NONE   [INTRINSIC WRITES TRAPS];
    Prefetch       "prefetch"            (Any: Ptr I32 I32 I32 ->)          None    NONE   [INTRINSIC EFFECT];
    /// The whole `Alloca` comes to life, with undefined contents.
    LifetimeStart  "lifetime.start"      (Any: Ptr ->)                      None    NONE   [INTRINSIC EFFECT];
    LifetimeEnd    "lifetime.end"        (Any: Ptr ->)                      None    NONE   [INTRINSIC EFFECT];

    // The frame.
    StackSave      "stacksave"           (Any: -> Ptr)                      None    NONE   [INTRINSIC PINNED];
    StackRestore   "stackrestore"        (Any: Ptr ->)                      None    NONE   [INTRINSIC READS WRITES];
    FrameAddress   "frameaddress"        (Any: I32 -> Ptr)                  None    NONE   [INTRINSIC PINNED];
    ReturnAddress  "returnaddress"       (Any: I32 -> Ptr)                  None    NONE   [INTRINSIC PINNED];
    VaStart        "va_start"            (Any: Ptr ->)                      None    NONE   [INTRINSIC READS WRITES];
    VaEnd          "va_end"              (Any: Ptr ->)                      None    NONE   [INTRINSIC EFFECT];
    VaCopy         "va_copy"             (Any: Ptr Ptr ->)                  None    NONE   [INTRINSIC READS WRITES];
    VaArg          "va_arg"              (Any: Ptr -> T)                    None    NONE   [READS WRITES TRAPS];
    Trap           "trap"                (Any: ->)                          None    NONE   [INTRINSIC READS WRITES];
    DebugTrap      "debugtrap"           (Any: ->)                          None    NONE   [INTRINSIC READS WRITES];

    // Managed code.
    /// The stores made so far to the object are visible to any thread that later sees it. After `merge-barriers`, the
    /// same holds of every object.
    Publish        "publish"             (Ptr: T ->)                        None    NONE   [GRAVER READS EFFECT];
    /// The value of the thread register.
    Thread         "thread"              (Any: -> Ptr)                      None    NONE   [GRAVER];
    /// `PtrToInt` and `IntToPtr` for a managed pointer, whose bits hold only until the next safepoint.
    RefToInt       "ref.to.int"          (Ptr: T -> I64Lanes)               None    NONE   [GRAVER PINNED];
    IntToRef       "int.to.ref"          (Ptr: I64Lanes -> T)               None    NONE   [GRAVER PINNED];

    // Calls. Their attributes narrow the effects given here.
    /// The callee, then the arguments, then the values of any state.
    Call           "call"                (_)                                Call    CALL   [READS WRITES TRAPS];
    /// An operation of one target: the symbol that names it, then the arguments.
    Intrinsic      "call"                (_)                                Call    FAST   [READS WRITES TRAPS];
    /// Inline assembly: poison in place of a callee, then the arguments.
    Asm            "call"                (_)                                Call    NONE   [READS WRITES TRAPS];
    /// The first node after the phis of a block that unwinding enters. Gives the exception and its selector.
    LandingPad     "landingpad"          (_)                                Landing NONE   [EFFECT];
    EhTypeId       "eh.typeid.for"       (Any: Ptr -> I32)                  None    NONE   [INTRINSIC PINNED];

    // Terminators. The block holds their successors.
    Jump           "br"                  (Any: ->)                          None    NONE   [TERMINATOR];
    /// To successor 0 if the operand is true, else to successor 1.
    Branch         "br"                  (Any: I1 ->)                       None    IMPLICIT [TERMINATOR];
    /// To successor `i` if operand 0 equals operand `i`, a constant; else to successor 0.
    Switch         "switch"              (_)                                None    NONE   [TERMINATOR];
    /// To the successor whose label is the operand. Its edges can't be split or redirected.
    IndirectBranch "indirectbr"          (Any: Ptr ->)                      None    NONE   [TERMINATOR];
    /// A call that returns to successor 0, which has no other predecessor, or unwinds to successor 1.
    Invoke         "invoke"              (_)                                Call    FAST   [TERMINATOR READS WRITES TRAPS];
    Return         "ret"                 (_)                                None    NONE   [TERMINATOR];
    Resume         "resume"              (Any: Ptr I32 ->)                  None    NONE   [TERMINATOR];
    Unreachable    "unreachable"         (Any: ->)                          None    NONE   [TERMINATOR];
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

    #[inline]
    pub fn is_constant(self) -> bool {
        self <= Op::Runtime
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self >= Op::Jump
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
