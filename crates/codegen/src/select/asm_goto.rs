//! Gives an `asm goto` its real edges.
//!
//! In the graph, such a statement only tells which label it took. Here it comes to end its block, with a `Switch` on its
//! first flag that has no cases: the first successor is where the statement goes on, and the others are its labels.

use graver_ir::{Block, Edge, Function, Op, Type, Value};
use smallvec::SmallVec;

/// Whether a `Switch` stands for the ways out of the statement before it.
#[inline]
pub(super) fn is_exit(f: &Function, switch: Value) -> bool {
    let subject = f.operand(switch, 0);
    f.ty(subject) == Type::I1 && f.op(f.definer(subject)) == Op::Asm
}

/// Does nothing to a statement without labels.
pub(super) fn add_edges(f: &mut Function, statement: Value) {
    let flags: SmallVec<[Value; 4]> = f.label_flags(statement).collect();
    let Some(&first_flag) = flags.first() else { return };
    let block = f.block(statement);
    let loc = f.loc(statement);
    let rest = f.split_block(f.next(statement).expect("a terminator follows"));
    let tests = find_tests(f, rest, &flags);
    let is_direct = flags.iter().zip(&tests).all(|(&flag, test)| test.is_some() || !f.has_uses(flag));
    let weights = match tests[..] {
        [Some(test)] => Some([1, 0].map(|index| f.succs(test)[index].weight)),
        _ => None,
    };

    let mut exits = SmallVec::<[Block; 4]>::new();
    for test in std::iter::once(None).chain(tests) {
        exits.push(match test.filter(|_| is_direct) {
            Some(test) => {
                let taken = f.split_edge(Edge::new(test, 0));
                f.keep_only_edge(Edge::new(test, 1));
                taken
            }
            None => {
                let exit = f.add_block();
                f.at_end(exit, loc).jump(rest);
                exit
            }
        });
    }
    if !is_direct {
        for (own_exit, &flag) in (1..).zip(&flags) {
            let values: SmallVec<[Value; 4]> = (0..exits.len()).map(|exit| f.boolean(exit == own_exit)).collect();
            let phi = f.add_phi(rest, Type::I1, &values);
            f.replace_uses(flag, phi);
        }
    }
    f.at_end(block, loc).terminate(Op::Switch, &[first_flag], &exits);
    for (index, weight) in weights.into_iter().flatten().enumerate() {
        f.set_weight(Edge::new(block, index), weight);
    }
}

/// For each flag, the block that branches on it, if that is its only use and nothing else happens on the way there.
fn find_tests(f: &Function, mut block: Block, flags: &[Value]) -> SmallVec<[Option<Block>; 4]> {
    let mut tests = SmallVec::from_elem(None, flags.len());
    while let Some(node) = f.first_node(block) {
        let tested = || flags.iter().position(|&flag| flag == f.operand(node, 0) && f.has_one_use(flag));
        let onward = match f.op(node) {
            Op::Jump => 0,
            Op::Branch if let Some(index) = tested() => {
                tests[index] = Some(block);
                1
            }
            _ => break,
        };
        block = f.succs(block)[onward].block;
        if f.single_pred(block).is_none() {
            break;
        }
    }
    tests
}
