//! A just-in-time compiler for a small language. `docs/embedding.md` explains it.
//!
//! ```sh
//! cargo run --example calculator -- '(def twice (x) (* 2 x)) (sum i 10 (twice i))'
//! ```

#![expect(unsafe_code, reason = "calling generated code is unsafe")]

use std::error::Error;

use graver::{Builder, Code, Compiler, IntCmp, Jit, Module, Signature, Type, Value};

const SAMPLE: &str = "
    (def fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
    (fib 30)
    (sum i 5 (show (fib i)))";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

enum Expr<'s> {
    Word(&'s str),
    List(Vec<Expr<'s>>),
}

use Expr::{List, Word};

fn parse<'s>(tokens: &mut impl Iterator<Item = &'s str>) -> Vec<Expr<'s>> {
    let mut items = Vec::new();
    while let Some(token) = tokens.next().filter(|&token| token != ")") {
        items.push(if token == "(" { List(parse(tokens)) } else { Word(token) });
    }
    items
}

/// Every value of the language is an `i64`.
fn signature(params: usize) -> Signature {
    Signature::new(&vec![Type::I64; params], &[Type::I64])
}

struct Translator<'m, 's> {
    b: Builder<'m>,
    /// The names in scope, the innermost last.
    scope: Vec<(&'s str, Value)>,
}

impl<'s> Translator<'_, 's> {
    fn expr(&mut self, expr: &Expr<'s>) -> Result<Value> {
        match expr {
            Word(word) => match self.scope.iter().rfind(|(name, _)| name == word) {
                Some(&(_, value)) => Ok(value),
                None => Ok(self.b.int(Type::I64, word.parse().map_err(|_| format!("`{word}` is not defined"))?)),
            },
            List(items) => match &items[..] {
                [Word("if"), condition, then, otherwise] => self.choice(condition, then, otherwise),
                [Word("sum"), Word(index), count, term] => self.sum(index, count, term),
                [Word(name), args @ ..] => {
                    let args = args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>>>()?;
                    self.apply(name, &args)
                }
                _ => Err("a list must start with a name".into()),
            },
        }
    }

    fn apply(&mut self, name: &str, args: &[Value]) -> Result<Value> {
        let b = &mut self.b;
        Ok(match (name, args) {
            ("+", &[x, y]) => b.add(x, y),
            ("-", &[x, y]) => b.sub(x, y),
            ("*", &[x, y]) => b.mul(x, y),
            ("<", &[x, y]) => {
                let is_less = b.icmp(IntCmp::Slt, x, y);
                b.zext(is_less, Type::I64)
            }
            _ => {
                let function = b.declare_function(name, &signature(args.len()))?;
                b.call(function, args)[0]
            }
        })
    }

    fn choice(&mut self, condition: &Expr<'s>, then: &Expr<'s>, otherwise: &Expr<'s>) -> Result<Value> {
        let condition = self.expr(condition)?;
        let zero = self.b.int(Type::I64, 0);
        let holds = self.b.icmp(IntCmp::Ne, condition, zero);
        let then_block = self.b.block();
        let else_block = self.b.block();
        let join = self.b.block();
        self.b.branch(holds, then_block, else_block);
        let result = self.b.variable(Type::I64);
        for (block, arm) in [(then_block, then), (else_block, otherwise)] {
            self.b.switch_to(block);
            let value = self.expr(arm)?;
            self.b.set(result, value);
            self.b.jump(join);
        }
        self.b.switch_to(join);
        Ok(self.b.get(result))
    }

    fn sum(&mut self, name: &'s str, count: &Expr<'s>, term: &Expr<'s>) -> Result<Value> {
        let count = self.expr(count)?;
        let b = &mut self.b;
        let index = b.variable(Type::I64);
        let total = b.variable(Type::I64);
        let zero = b.int(Type::I64, 0);
        let one = b.int(Type::I64, 1);
        let test = b.block();
        let body = b.block();
        let done = b.block();
        b.set(index, zero);
        b.set(total, zero);
        b.jump(test);

        b.switch_to(test);
        let i = b.get(index);
        let so_far = b.get(total);
        let goes_on = b.icmp(IntCmp::Slt, i, count);
        b.branch(goes_on, body, done);

        b.switch_to(body);
        self.scope.push((name, i));
        let term = self.expr(term)?;
        self.scope.pop();
        let b = &mut self.b;
        let next = b.add(i, one);
        let more = b.add(so_far, term);
        b.set(index, next);
        b.set(total, more);
        b.jump(test);

        b.switch_to(done);
        Ok(so_far)
    }
}

fn compile(jit: &Jit, name: &str, params: &[Expr], body: &Expr) -> Result<Code> {
    let mut module = Module::new();
    let function = module.declare_function(name, &signature(params.len()))?;
    let mut translator = Translator { b: module.define(function), scope: Vec::new() };
    for (index, param) in params.iter().enumerate() {
        let Word(name) = param else { return Err("a parameter must be a name".into()) };
        translator.scope.push((name, translator.b.param(index)));
    }
    let result = translator.expr(body)?;
    translator.b.ret(&[result]);
    translator.b.finish()?;
    Ok(jit.add(module)?)
}

extern "C" fn show(value: i64) -> i64 {
    println!("showing {value}");
    value
}

/// Returns the value of each item that is not a definition.
fn evaluate(program: &str) -> Result<Vec<i64>> {
    let jit = Jit::new(Compiler::new().cpu("native"));
    jit.define("show", show as *const u8);
    let mut definitions = Vec::new();
    let mut values = Vec::new();
    let spaced = program.replace('(', " ( ").replace(')', " ) ");
    for item in parse(&mut spaced.split_whitespace()) {
        if let List(items) = &item
            && let [Word("def"), Word(name), List(params), body] = &items[..]
        {
            definitions.push(compile(&jit, name, params, body)?);
        } else {
            let code = compile(&jit, "the expression", &[], &item)?;
            // SAFETY: The type matches `signature(0)`, and `code` outlives the call. The program is trusted: it could
            // call any function of the C library.
            let function: extern "C" fn() -> i64 = unsafe { code.function("the expression")? };
            values.push(function());
        }
    }
    Ok(values)
}

fn main() {
    match evaluate(&std::env::args().nth(1).unwrap_or(SAMPLE.into())) {
        Ok(values) => values.iter().for_each(|value| println!("{value}")),
        Err(error) => {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }
}

#[test]
fn evaluates_programs() {
    assert_eq!(evaluate(SAMPLE).unwrap(), [832040, 7]);
    assert_eq!(evaluate("(sum i 4 (sum j i (* i j)))").unwrap(), [11]);
    assert!(evaluate("(no-such-function 1)").unwrap_err().to_string().contains("nothing defines `no-such-function`"));
}
