//! A random program still passes its own check after the optimizer, and when printed and read again.

use graver_driver::{Input, Session, Settings};

#[test]
fn optimized_programs_keep_their_checksums() {
    for seed in 0..100 {
        let text = graver_random::program(seed);
        let mut session = Session::new(Settings { verify_each: true, ..Settings::default() });
        let Ok(unit) = session.optimize(Input::Source(text.as_bytes())) else { panic!("program {seed} is refused") };
        let (module, bodies) =
            graver_llvm::read(graver_llvm::print_module(&unit.module, &unit.bodies).as_bytes()).unwrap();
        assert_eq!(graver_random::interpret(&module, &bodies, "main"), Ok(0), "program {seed}");
    }
}
