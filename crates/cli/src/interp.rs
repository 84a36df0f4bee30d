//! `graver interp`.

use std::path::PathBuf;

use clap::Args;
use graver_driver::{ErrorKind, Session};
use graver_interp::{BigInt, Datum, Machine, Program};
use graver_ir::Type;

use crate::files::{self, InputFile};
use crate::{Result, error};

const DETAILS: &str = "\
The interpreter says what the IR means: it tracks poison, and stops at undefined behaviour.
It knows the C library's string, memory and mathematical functions, but does no input or output.

Examples:
  graver interp program.ll
  graver interp program.ll --function gcd 1071 462";

/// Run a function in the reference interpreter, and print its results
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct Interp {
    /// LLVM IR, or - for standard input
    input: PathBuf,
    /// A number for each parameter
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,
    /// The function to run
    #[arg(long, value_name = "NAME", default_value = "main")]
    function: String,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    steps: u64,
}

impl Interp {
    pub fn run(self) -> Result {
        let input = InputFile::open(&self.input)?;
        let unit = Session::read(input.bytes()).map_err(input.blame())?;
        let program = Program::new(&unit.module, &unit.bodies);
        let name = &self.function;
        let invalid = |message| error(ErrorKind::Invalid, message);
        let body = program.find(name.as_bytes()).and_then(|symbol| unit.bodies[symbol].as_ref());
        let params = &body.ok_or_else(|| invalid(format!("the module defines no function `{name}`")))?.signature.params;
        if params.len() != self.args.len() {
            return Err(invalid(format!("`{name}` takes {} arguments, not {}", params.len(), self.args.len())));
        }
        let args = params.iter().zip(&self.args).map(|(param, text)| {
            parse(param.ty, text).ok_or_else(|| invalid(format!("cannot make a `{}` of `{text}`", param.ty)))
        });
        let results = Machine::new(&program).with_step_limit(self.steps).call(name, &args.collect::<Result<Vec<_>>>()?);
        let results = results.map_err(|stop| invalid(format!("`{name}` did not return: {stop}")))?;
        files::write("-".as_ref(), results.iter().map(|result| show(result) + "\n").collect::<String>().as_bytes())
    }
}

/// A vector gets the number in every lane.
fn parse(ty: Type, text: &str) -> Option<Datum> {
    let bits = match ty.element() {
        Type::F32 => text.parse::<f32>().ok()?.to_bits().into(),
        Type::F64 => text.parse::<f64>().ok()?.to_bits().into(),
        _ => match text.strip_prefix("0x") {
            Some(digits) => BigInt::parse_bytes(digits.as_bytes(), 16)?,
            None if ty.is_float() => return None,
            None => text.parse().ok()?,
        },
    };
    Some(Datum::new(ty, bits))
}

fn show(datum: &Datum) -> String {
    match (datum.ty, datum.to_u64()) {
        (Type::F32, Some(bits)) => format!("float {:?}", f32::from_bits(bits as u32)),
        (Type::F64, Some(bits)) => format!("double {:?}", f64::from_bits(bits)),
        (ty, Some(bits)) if ty.is_scalar_int() && matches!(ty.bits(), 2..=64) => {
            format!("{ty} {}", graver_ir::sign_extend(bits, ty.bits()))
        }
        _ => format!("{datum:?}"),
    }
}
