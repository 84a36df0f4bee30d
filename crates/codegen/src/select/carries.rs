//! Carries and borrows in the flags.
//!
//! The optimizer and the legalizer spell a carry as a comparison, `a + b <u a`. Just before selection, such a comparison
//! joins the arithmetic that computes it anyway, and the sums that add a carry in become `UAddCarry`. A carry then stays
//! in the flags from one node to the next if nothing between them can change those.

use graver_ir::{Block, Function, IntPred, NodeData, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::Selection;

/// How many nodes lie between two that are joined, and how many users of a value are looked at.
const MAX_DISTANCE: usize = 24;
const MAX_USERS: usize = 8;

/// The operations of a chain of sums, or of one of differences.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Family {
    plain: Op,
    first: Op,
    later: Op,
}

const SUMS: Family = Family { plain: Op::Add, first: Op::UAddOverflow, later: Op::UAddCarry };
const DIFFERENCES: Family = Family { plain: Op::Sub, first: Op::USubOverflow, later: Op::USubBorrow };

impl Family {
    fn of(op: Op) -> Option<Family> {
        [SUMS, DIFFERENCES].into_iter().find(|family| op == family.first || op == family.later)
    }
}

fn is_word(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::I64
}

fn following(f: &Function, node: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(f.next(node), |&node| f.next(node)).take(MAX_DISTANCE)
}

fn sole_user(f: &Function, value: Value) -> Option<Value> {
    f.users(value).next().filter(|_| f.has_one_use(value))
}

/// If an unsigned comparison is the carry of a sum or the borrow of a difference, and only a branch or further
/// arithmetic asks for it, makes one node of the two.
pub(super) fn join_comparison(f: &mut Function, compare: Value) {
    let (pred, [low, high]) = match (f.int_pred(compare), f.args(compare)) {
        (pred @ (IntPred::Ult | IntPred::Uge), [a, b]) => (pred, [a, b]),
        (pred @ (IntPred::Ugt | IntPred::Ule), [a, b]) => (pred.swapped(), [b, a]),
        _ => return,
    };
    let Some(user) = sole_user(f, compare).filter(|&user| is_word(f.ty(low)) && f.block(user) == f.block(compare))
    else {
        return;
    };
    let Some((family, arithmetic)) = arithmetic_behind(f, f.block(compare), low, high) else { return };
    let anchor = match f.op(user) {
        Op::Branch if can_move_to_branch(f, arithmetic, compare, user) => user,
        Op::ZExt | Op::Or if pred == IntPred::Ult && feeds_arithmetic(f, family, user) => {
            match [(arithmetic, compare), (compare, arithmetic)].into_iter().find(|&(a, b)| is_soon_after(f, a, b)) {
                Some((earlier, _)) => earlier,
                None => return,
            }
        }
        _ => return,
    };
    if pred == IntPred::Uge {
        f.swap_succs(f.block(user), 0, 1);
    }
    let [a, b] = f.args(arithmetic);
    let (result, carry) = f.before(anchor).overflowing(family.first, a, b);
    f.replace(compare, carry);
    f.replace(arithmetic, result);
}

fn is_soon_after(f: &Function, earlier: Value, later: Value) -> bool {
    following(f, earlier).any(|node| node == later)
}

/// The sum or difference whose carry is `low <u high`. A difference may wait behind the branch that guards it.
fn arithmetic_behind(f: &Function, block: Block, low: Value, high: Value) -> Option<(Family, Value)> {
    if f.op(low) == Op::Add && f.operands(low).contains(&high) {
        return (f.block(low) == block).then_some((SUMS, low));
    }
    if f.is_constant(low) {
        return None;
    }
    let is_near = |node: Value| f.block(node) == block || f.single_pred(f.block(node)) == Some(block);
    let is_difference = |&node: &Value| f.op(node) == Op::Sub && f.operands(node) == [low, high] && is_near(node);
    Some((DIFFERENCES, f.users(low).take(MAX_USERS).find(is_difference)?))
}

fn can_move_to_branch(f: &Function, arithmetic: Value, compare: Value, branch: Value) -> bool {
    let is_obstacle = |node: Value| node != compare && f.operands(node).contains(&arithmetic);
    f.block(arithmetic) != f.block(branch)
        || following(f, arithmetic).find(|&node| node == branch || is_obstacle(node)) == Some(branch)
}

/// Whether the user of a carry adds it to something, or joins it with another.
fn feeds_arithmetic(f: &Function, family: Family, user: Value) -> bool {
    let takes_carry = |node: Value| [Op::Add, Op::Or, family.plain].contains(&f.op(node));
    f.op(user) == Op::Or || f.users(user).take(MAX_USERS).any(takes_carry)
}

/// The node that gives a carry, if `value` is one.
fn carrier_of(f: &Function, value: Value) -> Option<(Family, Value)> {
    let node = (f.op(value) == Op::Result).then(|| f.definer(value))?;
    Some((Family::of(f.op(node)).filter(|_| is_word(f.ty(node)))?, node))
}

/// The `i1` that a value extends.
fn extended_bit(f: &Function, value: Value) -> Option<Value> {
    (f.op(value) == Op::ZExt).then(|| f.operand(value, 0)).filter(|&bit| f.ty(bit) == Type::I1)
}

/// Makes `UAddCarry` and `USubBorrow` of what takes a carry in, and readies each chain to pass it in the flags.
pub(super) fn form_chains(f: &mut Function, block: Block) {
    // Whole words first: what joins their two carries would also pass for a sum that takes one in.
    for rewrite in [join_two_carries, absorb_carry] {
        let mut cursor = f.first_node(block);
        while let Some(node) = cursor {
            cursor = f.next(node);
            if matches!(f.op(node), Op::Add | Op::Sub | Op::Or | Op::Xor) {
                rewrite(f, node);
            }
        }
    }
    let is_later = |&node: &Value| matches!(f.op(node), Op::UAddCarry | Op::USubBorrow);
    let links: SmallVec<[Value; 8]> = f.nodes_reversed(block).filter(is_later).collect();
    for node in links {
        clear_way(f, node);
    }
}

/// `a + b + carry` in two steps, of which at most one carries, and the node that joins those carries => one step.
fn join_two_carries(f: &mut Function, join: Value) {
    let [left, right] = f.args(join);
    let carrier = |value: Value| {
        let carry = extended_bit(f, value).unwrap_or(value);
        let (family, node) = carrier_of(f, carry)?;
        let is_own = f.has_one_use(value) && f.has_one_use(carry) && f.block(node) == f.block(join);
        (is_own && f.op(node) == family.first).then_some((family, node))
    };
    let (Some((family, a)), Some((other_family, b))) = (carrier(left), carrier(right)) else { return };
    let (first, second) = if sole_user(f, a) == Some(b) { (a, b) } else { (b, a) };
    if f.op(join) == Op::Sub || family != other_family || sole_user(f, first) != Some(second) {
        return;
    }
    let [x, y] = f.args(first);
    let z = match f.args(second) {
        [partial, z] if partial == first => z,
        [z, _] if family == SUMS => z,
        _ => return,
    };
    let orders = [[x, y, z], [x, z, y], [y, z, x]];
    let mut orders = orders.into_iter().take(if family == SUMS { 3 } else { 2 });
    let Some([a, b, carry_in]) = orders.find_map(|[a, b, bit]| Some([a, b, extended_bit(f, bit)?])) else { return };
    let word = build_step(f, second, family, [a, b, carry_in]);
    let carry_out = f.result(word, 1);
    let ty = f.ty(join);
    let carry_out = f.before(join).resize(Op::ZExt, carry_out, ty);
    f.replace_uses(second, word);
    f.replace_uses(join, carry_out);
    remove_unused(f, join);
}

/// `a + b + zext carry` => one step.
fn absorb_carry(f: &mut Function, node: Value) {
    let Some(family) = [SUMS, DIFFERENCES].into_iter().find(|family| family.plain == f.op(node)) else { return };
    let as_carry = |value: Value| {
        let carry = extended_bit(f, value).filter(|&carry| f.has_one_use(value) && f.has_one_use(carry))?;
        let (own_family, carrier) = carrier_of(f, carry)?;
        (own_family == family && f.block(carrier) == f.block(node)).then_some(carry)
    };
    let (rest, carry) = match f.args(node) {
        _ if !is_word(f.ty(node)) => return,
        [rest, bit] if let Some(carry) = as_carry(bit) => (rest, carry),
        [bit, rest] if let (Some(carry), Op::Add) = (as_carry(bit), family.plain) => (rest, carry),
        _ => return,
    };
    let is_inner = f.op(rest) == family.plain && f.has_one_use(rest) && f.block(rest) == f.block(node);
    let [a, b] = if is_inner { f.args(rest) } else { [rest, f.constant(f.ty(node), 0)] };
    let word = build_step(f, node, family, [a, b, carry]);
    f.replace_uses(node, word);
    remove_unused(f, node);
}

fn build_step(f: &mut Function, anchor: Value, family: Family, operands: [Value; 3]) -> Value {
    let ty = f.ty(anchor);
    f.before(anchor).node_with_results(NodeData::new(family.later, ty), &operands, &[ty, Type::I1])
}

/// Removes a node that has no users, and the pure nodes that only it kept alive.
fn remove_unused(f: &mut Function, node: Value) {
    let mut pending: SmallVec<[Value; 8]> = smallvec![node];
    while let Some(value) = pending.pop() {
        let node = f.definer(value);
        if f.op(node).is_pure() && f.is_dead(node) {
            pending.extend_from_slice(f.operands(node));
            f.remove(node);
        }
    }
}

/// Whether no instruction of a node, on any target, changes the flags.
fn keeps_flags(f: &Function, node: Value) -> bool {
    let is_step = |&value: &Value| Family::of(f.op(value)).is_some() && is_word(f.ty(value));
    match f.op(node) {
        Op::Load | Op::LoadPair => is_word(f.ty(node)) && f.mem(node).is_simple(),
        // Another value might be computed by the store itself.
        Op::Store | Op::StorePair => f.operands(node)[1..].iter().all(is_step) && f.mem(node).is_simple(),
        _ => false,
    }
}

/// The node of the same chain whose carry only `step` takes.
fn previous_step(f: &Function, step: Value) -> Option<Value> {
    let carry = f.operand(step, 2);
    let (family, previous) = carrier_of(f, carry)?;
    (family.later == f.op(step) && f.has_one_use(carry)).then_some(previous)
}

/// Moves the arithmetic between two steps of a chain in front of both, if that leaves only nodes that keep the flags.
fn clear_way(f: &mut Function, step: Value) {
    let Some(previous) = previous_step(f, step).filter(|&previous| is_soon_after(f, previous, step)) else { return };
    let mut staying: SmallVec<[Value; 8]> = smallvec![previous];
    let mut moving = SmallVec::<[Value; 8]>::new();
    for node in following(f, previous).take_while(|&node| node != step) {
        let is_independent = !f.operands(node).iter().any(|&operand| staying.contains(&f.definer(operand)));
        if keeps_flags(f, node) {
            staying.push(node);
        } else if f.is_speculatable(node) && f.op(node).is_pure() && is_independent {
            moving.push(node);
        } else {
            return;
        }
    }
    for node in moving {
        f.move_before(previous, node);
    }
}

impl Selection<'_> {
    /// Whether the `UAddCarry` or `USubBorrow` in hand finds its carry in the flags. If so, the step that gives it is
    /// going to be selected, and all instructions between the two keep the flags.
    pub fn take_carry_from_flags(&mut self) -> bool {
        let f = self.f;
        let Some(previous) = previous_step(f, self.node) else { return false };
        let stop = self.earlier(self.node).find(|&node| !keeps_flags(f, node));
        if stop != Some(previous) || f.is_managed() {
            return false;
        }
        self.def(previous);
        self.flags_source = Some(previous);
        true
    }
}
