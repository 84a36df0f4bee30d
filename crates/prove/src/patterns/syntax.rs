//! A pattern as it is written. The head of `patterns.txt` describes the notation.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

/// An operation and its operands, or a leaf.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(super) head: String,
    pub(super) operands: Vec<Pattern>,
}

const VARIABLES: [&str; 7] = ["xyz", "nm", "wv", "bcd", "pq", "ij", "fgh"];
const LOOKALIKES: [&[&str]; 7] = [
    &["add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr"],
    &["udiv", "sdiv", "urem", "srem"],
    &["smin", "smax", "umin", "umax"],
    &["zext", "sext"],
    &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"],
    &["fadd", "fsub", "fmul", "fdiv"],
];

impl Pattern {
    pub fn parse(text: &str) -> Pattern {
        let mut open = vec![Vec::<Pattern>::new()];
        for token in text.replace('(', "( ").replace(')', " )").split_whitespace() {
            let done = match token {
                "(" => {
                    open.push(Vec::new());
                    continue;
                }
                ")" => {
                    let mut operands = open.pop().unwrap();
                    Pattern { head: operands.remove(0).head, operands }
                }
                leaf => Pattern { head: leaf.into(), operands: Vec::new() },
            };
            open.last_mut().unwrap().push(done);
        }
        assert!(open.len() == 1 && open[0].len() == 1, "unbalanced: {text}");
        open.remove(0).remove(0)
    }

    /// Changes one place to something of the same type, so that the pattern only nearly matches.
    pub fn mutate(&mut self, random: &mut SmallRng) {
        let size = self.size();
        let mut chosen = random.random_range(0..size);
        let mut place = self;
        while chosen > 0 {
            chosen -= 1;
            let mut index = 0;
            while chosen >= place.operands[index].size() {
                chosen -= place.operands[index].size();
                index += 1;
            }
            place = &mut place.operands[index];
        }
        let (name, suffix) = place.head.split_at(place.head.find(':').unwrap_or(place.head.len()));
        let name = name.split('|').next().unwrap();
        place.head = match variable_class(name) {
            Some(class) => char::from(*VARIABLES[class].as_bytes().choose(random).unwrap()).into(),
            None if place.operands.is_empty() && !name.starts_with('[') => "Z".into(),
            None => match LOOKALIKES.iter().find(|group| group.contains(&name)) {
                Some(group) => format!("{}{suffix}", group.choose(random).unwrap()),
                None => return,
            },
        };
    }

    fn size(&self) -> usize {
        1 + self.operands.iter().map(Pattern::size).sum::<usize>()
    }
}

pub(super) fn variable_class(name: &str) -> Option<usize> {
    VARIABLES.iter().position(|class| name.len() == 1 && class.contains(name))
}
