//! Reads a module and prints it again. With a count, only reads it so many times, and reports the best speed.

use std::time::Instant;

use graver_ir::{Diagnostic, Function};
use graver_llvm::BodyReader;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("usage: reprint FILE [COUNT]")?;
    let source = std::fs::read(&path)?;
    let locate = |error: Diagnostic| {
        let before = &source[..error.loc().offset().unwrap_or(0)];
        format!("{path}:{}: {error}", 1 + before.iter().filter(|&&byte| byte == b'\n').count())
    };
    let Some(count) = args.next() else {
        let (module, bodies) = graver_llvm::read(&source).map_err(locate)?;
        let text = graver_llvm::print_module(&module, &bodies);
        print!("{text}");
        let (module_again, bodies_again) = graver_llvm::read(text.as_bytes())?;
        let differences = graver_ir::compare::modules((&module, &bodies), (&module_again, &bodies_again), None);
        return match differences.first() {
            Some(first) => Err(locate(Diagnostic::new(first.locs[0], format!("printing changed {first}"))).into()),
            None => Ok(()),
        };
    };
    let mut best = f64::INFINITY;
    for _ in 0..count.parse()? {
        let start = Instant::now();
        read_and_forget(&source).map_err(locate)?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{path}: {:.1} ms, {:.0} MB/s", best * 1e3, source.len() as f64 / best / 1e6);
    Ok(())
}

fn read_and_forget(source: &[u8]) -> Result<(), Diagnostic> {
    let (module, index) = graver_llvm::index(source)?;
    let mut reader = BodyReader::default();
    let mut f = Function::default();
    index.functions().iter().try_for_each(|&function| reader.read(&module, &index, function, &mut f))
}
