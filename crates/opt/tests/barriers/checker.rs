//! Checks the rule of publication by running the code, and shares nothing with the pass.
//!
//! A store to a header or a final field leaves its object *unfenced* until the next fence. No unfenced object may be
//! reachable from what is stored where others can see it, passed, returned or named in a state. The old objects might be
//! anywhere, so others can see into them, and any call or return might share them.

use std::collections::BTreeSet;

use graver_interp::{Datum, Machine, Memory, Program, Stop};
use graver_ir::{Function, Op, Ordering, Type, Value};

const OBJECT_BYTES: u64 = 32;
const ARENA_BYTES: u64 = 16384;
const LINKS: [u64; 2] = [16, 24];

/// Objects are named by their addresses.
struct Watcher {
    arena: u64,
    unfenced: BTreeSet<u64>,
    shared: BTreeSet<u64>,
    fences: usize,
    fault: Option<Value>,
}

/// Runs `f`. Gives how many barriers ran, or the first node that broke the rule.
pub fn run(program: &Program, choices: u64) -> Result<usize, Value> {
    let arena = program.address(program.find(b"arena").unwrap());
    let old = [arena, arena + OBJECT_BYTES * (choices >> 63)];
    let mut watcher = Watcher { arena, unfenced: BTreeSet::new(), shared: old.into(), fences: 0, fault: None };
    let [first, second] = old.map(|address| Datum::new(Type::REFERENCE, address));
    let outcome = Machine::new(program)
        .with_observer(|f, node, operands, memory| watcher.see(f, node, operands, memory, old))
        .call("f", &[first, second, Datum::new(Type::I64, choices)]);
    assert!(matches!(outcome, Ok(_) | Err(Stop::Deoptimized(_))), "{outcome:?}");
    watcher.fault.map_or(Ok(watcher.fences), Err)
}

impl Watcher {
    fn object_at(&self, address: u64) -> Option<u64> {
        (self.arena..self.arena + ARENA_BYTES).contains(&address).then(|| address - address % OBJECT_BYTES)
    }

    fn see(&mut self, f: &Function, node: Value, operands: &[Datum], memory: &Memory, old: [u64; 2]) {
        let words = |data: &[Datum]| -> Vec<u64> {
            data.iter().flat_map(|datum| (0..datum.lanes.len()).filter_map(|lane| datum.lane(lane).to_u64())).collect()
        };
        let mut exposed = match f.op(node) {
            Op::Publish => {
                self.fences += 1;
                return self.unfenced.clear();
            }
            Op::Fence if f.mem(node).ordering() != Ordering::Acquire && !f.mem(node).is_single_thread() => {
                return self.unfenced.clear();
            }
            Op::Store | Op::AtomicRmw => {
                let address = operands[0].to_u64().unwrap();
                match self.object_at(address) {
                    Some(object) if address - object < LINKS[0] => return self.unfenced.extend([object]),
                    Some(object) if !self.shared.contains(&object) => return,
                    _ => words(&operands[1..]),
                }
            }
            Op::Call | Op::Return => [words(operands), old.into()].concat(),
            _ => return,
        };
        let mut seen = BTreeSet::new();
        while let Some(word) = exposed.pop() {
            if let Some(object) = self.object_at(word).filter(|&object| seen.insert(object)) {
                exposed.extend(LINKS.map(|link| memory.load(object + link, Type::I64).unwrap().to_u64().unwrap()));
            }
        }
        self.fault = self.fault.or((!seen.is_disjoint(&self.unfenced)).then_some(node));
        self.shared.append(&mut seen);
    }
}
