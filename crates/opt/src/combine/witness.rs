//! What a watcher is shown of each rewrite, so that it can prove it.

use graver_ir::values::KnownBits;
use graver_ir::{Function, Module, Value};

pub type RewriteWatcher = dyn Fn(&Rewrite) + Send + Sync;

/// One application of a rule. Both functions number their values alike.
pub struct Rewrite<'a> {
    pub rule: &'a str,
    pub module: &'a Module,
    pub before: &'a Function,
    /// The rule's nodes are in it, and `node` has been changed or deleted if the rule does that itself.
    pub after: &'a Function,
    pub node: Value,
    /// Each value whose users get another. One that was changed in place stands for itself.
    pub replaced: &'a [(Value, Value)],
    /// The answers that the rules got from value tracking.
    pub known_bits: &'a [(Value, KnownBits)],
    /// The conditions of `llvm.assume` that they were told hold.
    pub assumed: &'a [Value],
}

/// The record of the node in hand.
pub(super) struct Witness<'a> {
    watcher: &'a RewriteWatcher,
    /// Taken before the rules run, since some edit in place. `None` if the function has changed since.
    before: Option<Function>,
    pub replaced: Vec<(Value, Value)>,
    pub known_bits: Vec<(Value, KnownBits)>,
    pub assumed: Vec<Value>,
}

impl<'a> Witness<'a> {
    pub fn new(watcher: &'a RewriteWatcher) -> Box<Witness<'a>> {
        Box::new(Witness { watcher, before: None, replaced: Vec::new(), known_bits: Vec::new(), assumed: Vec::new() })
    }

    #[cold]
    pub fn turn_to_node(&mut self, f: &Function) {
        self.before.get_or_insert_with(|| f.clone());
        self.replaced.clear();
        self.known_bits.clear();
        self.assumed.clear();
    }

    #[cold]
    pub fn note_change(&mut self) {
        self.before = None;
    }

    #[cold]
    pub fn report(&mut self, rule: &str, module: &Module, after: &Function, node: Value, replacement: Value) {
        let before = self.before.take().expect("a rule was tried");
        self.replaced.push((node, replacement));
        let Witness { replaced, known_bits, assumed, .. } = self;
        (self.watcher)(&Rewrite { rule, module, before: &before, after, node, replaced, known_bits, assumed });
    }
}
