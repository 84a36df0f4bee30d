//! Runs each file of `golden/` through the passes that its first line names (`; passes: sroa, dce`) or through a whole
//! pipeline (`; level: O2`). The output must equal the snapshot beside the file, which shows what the passes did. The
//! interpreter then runs each function before and after, which shows that they were allowed to.
//!
//! A second line `; not interpreted: REASON` exempts a file from the interpreter. `INSTA_UPDATE=always` rewrites the
//! snapshots, and `INSTA_GLOB_FILTER=NAME.ll` picks one file.

mod support;

use graver_interp::{Program, check_module};

use crate::support::Remat;

#[test]
fn golden() {
    insta::glob!("golden/**/*.ll", |path| {
        let source = std::fs::read_to_string(path).unwrap();
        let mut header = source.lines();
        let remat = Remat::parse(header.next().unwrap_or_default());
        let (module, bodies) =
            graver_llvm::read(source.as_bytes()).unwrap_or_else(|error| panic!("{}: {error:?}", path.display()));
        let (new_module, new_bodies) = remat.apply(module.clone(), bodies.clone());
        let text = graver_llvm::print_module(&new_module, &new_bodies);
        if !header.next().is_some_and(|line| line.starts_with("; not interpreted: ")) {
            let verdict = check_module(&Program::new(&module, &bodies), &Program::new(&new_module, &new_bodies));
            verdict.unwrap_or_else(|mismatch| panic!("{}: {mismatch}\n{text}", path.display()));
        }
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(path.parent().unwrap());
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.remove_snapshot_suffix();
        settings.remove_input_file();
        settings.bind(|| insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), text));
    });
}
