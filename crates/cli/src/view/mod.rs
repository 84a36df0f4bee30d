//! `graver view`: one page that shows a function after each pass.
//!
//! A node's source location survives rewriting, inlining and selection, so it serves as the value's identity from the
//! input to the machine code. This file gathers the facts as JSON, and `page.js` draws them.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use clap::Args;
use graver_driver::{ErrorKind, Failure, Input, Session, Settings};
use graver_ir::analysis::Analyses;
use graver_ir::{Block, Edge, EntityRef, Function, Loc, Module, SecondaryMap, SymbolId, Value};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::files::{self, InputFile};
use crate::flags::Optimization;
use crate::profile::ProfileRequest;

const EXAMPLES: &str = "\
Examples:
  graver view program.ll --function main -o main.html";

/// Write a web page that shows a function after each pass, down to its machine code
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct View {
    /// LLVM IR, or - for standard input
    input: PathBuf,
    /// The function to show
    #[arg(long, value_name = "NAME")]
    function: String,
    /// Where to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    optimization: Optimization,
}

struct Recording {
    steps: Vec<Json>,
    /// Of the last step that changed something.
    blocks: Json,
    /// When the observer last returned, which is about when the next pass started.
    since: Instant,
}

impl View {
    pub fn run(self) -> Result {
        let input = InputFile::open(&self.input)?;
        let profile = self.optimization.profile.open()?;
        // Nothing in the data may end the script element or open a comment in it.
        let data = self.record(input.bytes(), &profile).map_err(input.blame())?.to_string().replace('<', "\\u003c");
        let page = format!(
            "{}<style>\n{}</style>\n<script type=\"application/json\" id=\"data\">{data}</script>\n<script>\n{}</script>\n",
            include_str!("page.html"),
            include_str!("page.css"),
            include_str!("page.js"),
        );
        files::write(&self.output, page.as_bytes())
    }

    fn record(&self, source: &[u8], profile: &ProfileRequest) -> Result<Json, Failure> {
        let name = self.function.as_bytes();
        let recording = Mutex::new(Recording { steps: Vec::new(), blocks: Json::Null, since: Instant::now() });
        let observe = |pass: &'static str, module: &Module, symbol: SymbolId, f: &Function| {
            let mut recording = recording.lock().unwrap_or_else(PoisonError::into_inner);
            if *module.symbols[symbol].name == *name {
                let seconds = recording.since.elapsed().as_secs_f64();
                let blocks = describe(module, f);
                let changed = (blocks != recording.blocks).then_some(&blocks);
                recording.steps.push(json!({ "pass": pass, "seconds": seconds, "blocks": changed }));
                recording.blocks = blocks;
            }
            recording.since = Instant::now();
        };
        let settings = Settings { threads: 1, observer: Some(&observe), ..self.optimization.settings(profile) };
        let compiled = Session::new(settings).compile(Input::Source(source))?;
        let steps = recording.into_inner().unwrap_or_else(PoisonError::into_inner).steps;
        let symbol = compiled.module.symbols.iter().find(|(_, symbol)| *symbol.name == *name && !steps.is_empty());
        let missing =
            || Failure::new(ErrorKind::Invalid, format!("the module defines no function `{}`", self.function));
        let (symbol, _) = symbol.ok_or_else(missing)?;
        let machine = compiled.listing(symbol)?.into_iter();
        let machine = machine.map(|(label, text, loc)| json!({ "label": label, "text": text, "origin": origin(loc) }));
        Ok(json!({ "name": self.function, "steps": steps, "machine": machine.collect::<Json>() }))
    }
}

/// Zero if unknown.
fn origin(loc: Loc) -> usize {
    loc.offset().map_or(0, |offset| offset + 1)
}

/// The reachable blocks, in reverse postorder.
fn describe(module: &Module, f: &Function) -> Json {
    let mut texts = SecondaryMap::<Value, String>::new();
    graver_llvm::print_instructions(module, f, |node, text| texts[node] = text.trim().into());
    let mut analyses = Analyses::default();
    analyses.need_frequencies(f);
    let frequencies = analyses.frequencies(f);
    let node = |node: Value| {
        let operands = f.operands(node).iter().filter(|&&operand| !f.is_constant(operand));
        json!({
            "id": node.index(),
            "text": texts[node],
            "origin": origin(f.locations.position(f.loc(node))),
            "operands": operands.map(|&operand| f.definer(operand).index()).collect::<Json>(),
            "memory": if f.may_write(node) { "writes" } else if f.may_read(node) { "reads" } else { "" },
        })
    };
    let block = |&block: &Block| {
        let successors = f.succs(block).iter().enumerate();
        let successors = successors
            .map(|(index, succ)| json!([succ.block.index(), frequencies.probability(Edge::new(block, index))]));
        json!({
            "id": block.index(),
            "name": f.label(block).map_or(format!("b{}", block.index()), |label| format!("label{}", label.index())),
            "frequency": frequencies.of(block),
            "successors": successors.collect::<Json>(),
            "nodes": f.nodes(block).map(node).collect::<Json>(),
        })
    };
    analyses.order(f).blocks().iter().map(block).collect()
}
