//! The machine: its state, its start and end, and the roots of its heap.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::io::{BufWriter, Stdout, Write};

use rustc_hash::FxHashMap;

use crate::VmOptions;
use crate::class::{Class, Method};
use crate::compiler::OptimizingTier;
use crate::heap::Heap;
use crate::interpreter::InterpreterStack;
use crate::kind::Kind;
use crate::loader::Classes;
use crate::object::{self, HEADER};

pub const STACK_BYTES: usize = 64 << 20;
/// What Java code may use of it. The rest is for the compiler, and for making a `StackOverflowError`.
const JAVA_STACK_BYTES: u64 = 8 << 20;

/// An exception on its way to a handler. It is no root, so nothing may collect before it gets there.
#[derive(Clone, Copy)]
pub struct Thrown(pub u64);

pub type Outcome<T = u64> = Result<T, Thrown>;

/// What compiled code finds through its thread register.
#[derive(Default)]
#[repr(C)]
pub struct Thread {
    pub top: Cell<u64>,
    pub limit: Cell<u64>,
    pub stack_limit: Cell<u64>,
    /// What compiled code has returned to the interpreter.
    pub result: Cell<u64>,
    /// What has been thrown, until a landing pad or the interpreter takes it.
    pub exception: Cell<u64>,
    /// With `--stress-deopt`, how many more instructions may run compiled.
    pub fuel: Cell<u64>,
}

pub struct Vm {
    pub options: VmOptions,
    pub thread: &'static Thread,
    pub heap: Heap,
    pub classes: Classes,
    pub frames: InterpreterStack,
    pub compiler: OptimizingTier,
    /// Static fields, literals and mirrors.
    pub roots: RefCell<Vec<&'static Cell<u64>>>,
    literals: RefCell<FxHashMap<Vec<u16>, u64>>,
    string_classes: OnceCell<[&'static Class; 2]>,
    pub out: RefCell<BufWriter<Stdout>>,
}

thread_local! {
    static VM: OnceCell<&'static Vm> = const { OnceCell::new() };
}

/// The machine, for calls that come from compiled code.
pub fn current() -> &'static Vm {
    VM.with(|vm| *vm.get().expect("the machine is running"))
}

/// Ends the run, because of something that this machine lacks or can't accept.
pub fn fatal(message: impl Display) -> ! {
    if let Some(vm) = VM.with(|vm| vm.get().copied()) {
        _ = vm.out.borrow_mut().flush();
    }
    eprintln!("error: {message}");
    std::process::exit(1)
}

#[inline(always)]
pub fn stack_pointer() -> u64 {
    let local = 0u8;
    (&raw const local).addr() as u64
}

pub fn run(options: VmOptions) {
    let thread: &'static Thread = Box::leak(Box::default());
    thread.stack_limit.set(stack_pointer() - JAVA_STACK_BYTES);
    let vm: &'static Vm = Box::leak(Box::new(Vm {
        thread,
        heap: Heap::new(thread, options.stress_gc),
        classes: Classes::default(),
        frames: InterpreterStack::new(),
        compiler: OptimizingTier::new(&options).unwrap_or_else(|error| fatal(error)),
        roots: RefCell::default(),
        literals: RefCell::default(),
        string_classes: OnceCell::new(),
        out: BufWriter::new(std::io::stdout()).into(),
        options,
    }));
    VM.with(|current| _ = current.set(vm));
    vm.class("java/lang/Class");
    let outcome = vm.initialize(vm.class(Vm::SUPPORT)).and_then(|()| vm.run_main());
    if let Err(exception) = outcome {
        // If reporting it throws too, there is nothing more to say.
        _ = vm.call(vm.support("reportUncaught"), &[exception.0]);
    }
    vm.exit(outcome.is_err().into())
}

impl Vm {
    /// The part of the machine that is written in Java.
    pub const SUPPORT: &str = "java/lang/Machine";

    fn run_main(&self) -> Outcome {
        let (name, args) = self.options.command.split_first().expect("the class is required");
        let class = self.class(&name.replace('.', "/"));
        let main = class.find_method("main", "([Ljava/lang/String;)V", Method::is_static);
        let main = main.unwrap_or_else(|| fatal(format_args!("the method {name}.main(String[]) is missing")));
        self.initialize(class)?;
        let array = self.heap.allocate(self.class("[Ljava/lang/String;"), args.len() as u32);
        for (index, arg) in (0..).zip(args) {
            self.store(array, object::element(array, Kind::Ref, index), Kind::Ref, self.new_string(arg));
        }
        self.call(main, &[array])
    }

    pub fn exit(&self, status: i32) -> ! {
        // As with `java`, output that can't be written is lost in silence.
        _ = self.out.borrow_mut().flush();
        if self.options.stats {
            let [minor, major] = self.heap.collections.each_ref().map(Cell::get);
            eprintln!("{}minor collections: {minor}\nmajor collections: {major}", self.compiler.statistics.borrow());
        }
        std::process::exit(status)
    }

    pub fn support(&self, name: &str) -> &'static Method {
        let mut methods = self.class(Vm::SUPPORT).methods().iter();
        methods.find(|method| method.name == name).expect("the library has it")
    }

    /// Calls one of the supporting methods that always throw.
    pub fn throw<T>(&self, name: &str, args: &[u64]) -> Outcome<T> {
        self.call(self.support(name), args).map(|_| unreachable!("{name} throws"))
    }

    /// The address of a new variable outside the heap.
    pub fn new_global(&self, kind: Kind, bits: u64) -> u64 {
        let cell: &'static Cell<u64> = Box::leak(Box::new(Cell::new(bits)));
        if kind == Kind::Ref {
            self.roots.borrow_mut().push(cell);
        }
        cell.as_ptr().expose_provenance() as u64
    }

    /// Stores to a field or an element of `object`.
    pub fn store(&self, object: u64, address: u64, kind: Kind, value: u64) {
        object::store(address, kind, value);
        if kind == Kind::Ref {
            self.heap.mark(object);
        }
    }

    /// The address of the root that holds the one string with this text.
    pub fn literal(&self, text: &[u16]) -> u64 {
        self.intern(text, || self.string_of(text))
    }

    pub fn intern(&self, text: &[u16], string: impl FnOnce() -> u64) -> u64 {
        *self.literals.borrow_mut().entry(text.to_vec()).or_insert_with(|| self.new_global(Kind::Ref, string()))
    }

    pub fn new_string(&self, text: &str) -> u64 {
        self.string_of(&text.encode_utf16().collect::<Vec<_>>())
    }

    /// A string's first field holds its characters.
    fn string_of(&self, text: &[u16]) -> u64 {
        let [string, chars] = self.string_classes.get_or_init(|| ["java/lang/String", "[C"].map(|it| self.class(it)));
        let string = self.heap.allocate(string, 0);
        let chars = self.heap.allocate(chars, text.len() as u32);
        for (index, &unit) in (0..).zip(text) {
            object::write(object::element(chars, Kind::Char, index), unit);
        }
        self.store(string, string + HEADER, Kind::Ref, chars);
        string
    }

    /// Collects if the heap wants to, and gives the new address of `kept`, which may be null. All other references must
    /// be in roots or frames.
    #[inline]
    pub fn safepoint(&self, mut kept: u64) -> u64 {
        if self.heap.is_due() {
            self.heap.collect(|forward| {
                kept = forward(kept);
                for root in self.roots.borrow().iter() {
                    root.update(forward);
                }
                self.frames.update_roots(forward);
                self.compiler.update_roots(forward);
            });
        }
        kept
    }

    pub fn new_object(&self, class: &Class, length: u32) -> u64 {
        self.safepoint(self.heap.allocate(class, length))
    }
}

pub fn text_of(string: u64) -> Vec<u16> {
    let chars = object::read(string + HEADER);
    (0..object::length(chars)).map(|index| object::read(object::element(chars, Kind::Char, index))).collect()
}
